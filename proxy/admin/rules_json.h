#pragma once

#include "proxy/admin/json.h"
#include "proxy/admin/report.h"

namespace kubefront::admin {

Json rule_json(const RuleReport& report);
Json rules_json(const std::vector<RuleReport>& reports);
// No more than the metrics tell anyone.
Json rule_counts_json(const std::vector<RuleReport>& reports);
Json list_queue_json(const admit::QueueStats& queue);

}  // namespace kubefront::admin
