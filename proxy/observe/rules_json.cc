#include "proxy/observe/rules_json.h"

#include "proxy/rules/rule_json.h"

namespace kubefront::observe {

Json rule_json(const RuleReport& report, bool with_names) {
  const config::Rule& rule = report.active->rule();
  const rules::ActiveRule::Counts& counts = report.active->counts();
  Json json = rules::to_json(rule);
  if (!with_names) json["match"] = nullptr;
  json.update({{"origin", report.active->origin() == rules::Origin::kFile ? "file" : "command"},
               {"action", rule.describe_action()},
               {"selectors", with_names ? rule.match.to_flags() : ""},
               {"by", with_names ? report.by : ""},
               {"created", report.created},
               {"expires", report.expires},
               {"matched", counts.matched.load()},
               {"delayed", counts.delayed.load()},
               {"refused", counts.refused.load()}});
  return json;
}

Json rules_json(const std::vector<RuleReport>& reports, bool with_names) {
  Json list = Json::array();
  for (const RuleReport& report : reports) list.push_back(rule_json(report, with_names));
  return list;
}

Json list_queue_json(const lists::QueueStats& queue) {
  return {{"limit", queue.limit},
          {"running", queue.running},
          {"waiting", queue.waiting},
          {"delayed", queue.delayed}};
}

}  // namespace kubefront::observe
