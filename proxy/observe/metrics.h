#pragma once

#include <string>

#include "proxy/observe/report.h"

namespace kubefront::observe {

// The report in Prometheus's text format. No label holds anything that a client chose.
std::string render_metrics(const Report& report);

}  // namespace kubefront::observe
