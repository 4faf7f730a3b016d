#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/admin/report.h"

namespace kubefront::admin {

struct DrainDecision {
  int status = 200;  // HTTP
  std::string error;
  std::vector<std::string> addresses;  // to change; none after an error
  bool causes_outage = false;
};

// Judges the query of /drain or /undrain: backend=NAME[&force=true]. NAME is an address, a
// configured name (which means all its addresses), or the host of either.
DrainDecision decide_drain(std::string_view query, bool draining,
                           const std::vector<BackendReport>& backends);

}  // namespace kubefront::admin
