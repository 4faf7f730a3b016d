#pragma once

#include "proxy/admit/recent_requests.h"

namespace kubefront::admin {

// Such as "all nodes", if a rule with this match would hit them, in any of their requests.
// Otherwise empty. `impact` is that of the match on the present traffic.
std::string vital_callers_hit_by(const config::Match& match, const admit::Impact& impact);

}  // namespace kubefront::admin
