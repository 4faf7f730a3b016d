#pragma once

#include <string>
#include <vector>

#include "files/values.h"

namespace kubefront::renewal {

// How the renewal of this instance's certificates stands. Times are Unix seconds.
struct Standing {
  bool is_overdue(int64_t now) const { return overdue_at != 0 && now >= overdue_at; }

  std::string name;    // empty until a signer has given it one
  int64_t due_at = 0;  // 0 if it does not renew
  int64_t overdue_at = 0;
  std::string problem;     // "FACT; FIX": what stands in the way
  bool has_asked = false;  // an apiserver has answered the question for the signers' record
  std::vector<files::HostPort> instances;  // those that the record lists
};

}  // namespace kubefront::renewal
