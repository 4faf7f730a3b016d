#pragma once

#include "proxy/admin/report.h"

namespace kubefront::admin {

// What an operator should mend although the process serves. Each is "FACT; FIX".
std::vector<std::string> warnings_of(const Report& report);

}  // namespace kubefront::admin
