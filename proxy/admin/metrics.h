#pragma once

#include <string>

#include "proxy/admin/report.h"

namespace kubefront::admin {

// The report in Prometheus's text format. No label holds anything that a client chose.
std::string render_metrics(const Report& report);

}  // namespace kubefront::admin
