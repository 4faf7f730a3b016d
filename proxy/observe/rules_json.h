#pragma once

#include "proxy/observe/json.h"
#include "proxy/observe/report.h"

namespace kubefront::observe {

Json rule_json(const RuleReport& report);
Json rules_json(const std::vector<RuleReport>& reports);
// No more than the metrics tell anyone.
Json rule_counts_json(const std::vector<RuleReport>& reports);
Json list_queue_json(const lists::QueueStats& queue);

}  // namespace kubefront::observe
