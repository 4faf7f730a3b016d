#include "proxy/admin/rules_json.h"

#include "proxy/admin/rule_json.h"

namespace kubefront::admin {

namespace {

Json counts_json(const RuleReport& report) {
  const admit::ActiveRule::Tally& counts = report.active->counts();
  return {{"matched", counts.matched.load()},
          {"delayed", counts.delayed.load()},
          {"refused", counts.refused.load()}};
}

}  // namespace

Json rule_json(const RuleReport& report) {
  const config::Rule& rule = report.active->rule();
  Json json = to_json(rule);
  json.update({{"origin", report.active->origin() == admit::Origin::kFile ? "file" : "command"},
               {"action", rule.describe_action()},
               {"selectors", rule.match.to_flags()},
               {"by", report.by},
               {"created", report.created},
               {"expires", report.expires}});
  json.update(counts_json(report));
  return json;
}

Json rules_json(const std::vector<RuleReport>& reports) {
  Json list = Json::array();
  for (const RuleReport& report : reports) list.push_back(rule_json(report));
  return list;
}

Json rule_counts_json(const std::vector<RuleReport>& reports) {
  Json list = Json::array();
  for (const RuleReport& report : reports) {
    list.push_back({{"name", report.active->rule().name}, {"match", nullptr}});
    list.back().update(counts_json(report));
  }
  return list;
}

Json list_queue_json(const admit::QueueStats& queue) {
  return {{"limit", queue.limit},
          {"running", queue.running},
          {"waiting", queue.waiting},
          {"delayed", queue.delayed}};
}

}  // namespace kubefront::admin
