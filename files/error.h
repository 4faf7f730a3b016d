#pragma once

#include <stdexcept>

namespace kubefront {

// A failure of startup or of a command. Its text goes to the operator as it is, so it names the
// cause and the fix. Never thrown on the request path.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace kubefront
