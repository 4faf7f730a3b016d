#pragma once

#include "proxy/observe/json.h"
#include "proxy/observe/report.h"

namespace kubefront::observe {

// Without `with_names`, it leaves out whom a rule is for and who made it.
Json rule_json(const RuleReport& report, bool with_names = true);
Json rules_json(const std::vector<RuleReport>& reports, bool with_names = true);
Json list_queue_json(const lists::QueueStats& queue);

}  // namespace kubefront::observe
