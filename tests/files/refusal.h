#pragma once

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "files/error.h"

namespace kubefront {

// Whether `action` throws an Error whose message holds `expected`.
template <class Action>
testing::AssertionResult refuses(std::string_view expected, Action action) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(expected) != std::string_view::npos) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "got `" << error.what() << "`, not `" << expected << "`";
  }
  return testing::AssertionFailure() << "accepted, instead of `" << expected << "`";
}

}  // namespace kubefront
