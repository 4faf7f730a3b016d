#pragma once

#include "proxy/config/config.h"

namespace kubefront::config {

// Why no request can match, and what to do about it. Empty if one can.
std::string why_never_matched(const Match& match);

struct RuleFinding {
  std::string text;
  bool is_certain;  // the rule has no effect; otherwise it may have less than was meant
};
std::vector<RuleFinding> check_rules(const Config& config);

}  // namespace kubefront::config
