#pragma once

#include <optional>
#include <span>

#include "proxy/base/clock.h"
#include "proxy/router/counters.h"
#include "proxy/router/route_table.h"

namespace kubefront::router {

struct Answer {
  std::string cluster;
  std::optional<std::string> body;  // nothing unless it was a 200, and in time
};

// Asks the `metrics` listeners of all these instances at once. It blocks.
std::vector<Answer> ask_instances(std::span<const Route> routes, std::string_view path,
                                  Duration patience);

// One page in Prometheus's format: the router's own figures, and the instances' with a `cluster`
// label.
std::string merge_metrics(const Counters& own, const std::vector<Answer>& answers);

}  // namespace kubefront::router
