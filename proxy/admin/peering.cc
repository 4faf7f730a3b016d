#include "proxy/admin/peering.h"

#include <fmt/format.h>

#include "proxy/admin/combine.h"
#include "proxy/admin/rule_json.h"
#include "tls/digest.h"
#include "version.h"

namespace kubefront::admit {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Impact::Share, matched, all)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Impact, per_second, open, of_nodes, of_administrators)

}  // namespace kubefront::admit

namespace kubefront::admin {
namespace {

// A peer that hangs must not hold a block back.
constexpr Duration kPatienceToMeasure = 300ms;
constexpr Duration kPatienceToSettle = 5s;
constexpr Duration kDemandLasts = 1500ms;

bool has_rate(const admit::ActiveRule& active) {
  return active.rule().throttle && active.rule().throttle->rate > 0;
}

}  // namespace

Peering::Peering(net::Loop& loop, const config::Config& config, const std::string& instance_id,
                 admit::Enforcer& workers, const health::HealthMonitor& health, AdminServer& site,
                 OperatorState& state)
    : loop_(loop),
      config_(config),
      workers_(workers),
      health_(health),
      site_(site),
      state_(state),
      mesh_(loop, config, instance_id, *this),
      ticker_(loop, Callback::to<&Peering::share_rates>(this)) {
  reconfigure();
  ticker_.start(0s);
}

void Peering::reconfigure() {
  Json rules = Json::array();
  for (const config::Rule& rule : config_.rules) rules.push_back(to_json(rule));
  file_rules_ = tls::to_hex(tls::sha256(to_text(rules, -1)));
  mesh_.reconfigure();
}

void Peering::measure(const config::Rule& rule, std::function<void(const admit::Impact&)> receive) {
  workers_.measure(rule.match,
                   [this, rule, receive = std::move(receive)](const admit::Impact& own) {
                     mesh_.ask({{"measure", to_json(rule)}}, kPatienceToMeasure,
                               [own, receive](const peers::Answers& answers) {
                                 admit::Impact sum = own;
                                 for (const peers::Answer& each : answers) {
                                   try {
                                     if (each.body)
                                       sum.merge(nlohmann::json(*each.body).get<admit::Impact>());
                                   } catch (const Json::exception&) {
                                     // The estimate does without it.
                                   }
                                 }
                                 receive(sum);
                               });
                   });
}

void Peering::settle(std::function<void(Json)> done) {
  state_.settle([this, done = std::move(done)] {
    mesh_.ask({{"settle", true}}, kPatienceToSettle, [this, done](const peers::Answers& answers) {
      Json instances = instances_json(mesh_.self(), answers);
      for (size_t i = 0; i < answers.size(); ++i) {
        const Json body = answers[i].body.value_or(Json());
        if (body.contains("save_problem")) instances[i + 1]["save_problem"] = body["save_problem"];
      }
      done(std::move(instances));
    });
  });
}

void Peering::answer(const Json& question, std::function<void(Json)> reply) {
  if (question.contains("read")) {
    site_.read_own(question.at("read"), question.at("names"), std::move(reply));
  } else if (question.contains("measure")) {
    workers_.measure(command_rule_from(question.at("measure")).match,
                     [reply](const admit::Impact& impact) { reply(Json(nlohmann::json(impact))); });
  } else if (question.contains("settle")) {
    state_.settle([this, reply] {
      const bool is_fine = state_.save_problem().empty() || state_.is_read_only();
      reply(is_fine ? Json::object() : Json{{"save_problem", state_.save_problem()}});
    });
  } else {
    reply(nullptr);
  }
}

std::vector<std::string> Peering::backends() const {
  std::vector<std::string> addresses;
  for (const health::BackendReport& backend : health_.describe())
    addresses.push_back(backend.address);
  std::ranges::sort(addresses);
  return addresses;
}

peers::Vitals Peering::vitals() {
  peers::Vitals own{kVersion, file_rules_, backends()};
  for (const RuleReport& each : state_.rules()) {
    if (!has_rate(*each.active)) continue;
    admit::Throttle::Demand demand = each.active->throttle().demand(loop_.now());
    if (!demand.empty()) own.demand[each.active->rule().name] = std::move(demand);
  }
  return own;
}

void Peering::share_rates() {
  ticker_.start(250ms);
  const std::vector<const peers::Link*> links = mesh_.links();
  if (!std::exchange(shares_rates_, !links.empty()) && links.empty()) return;
  for (const RuleReport& each : state_.rules()) {
    if (!has_rate(*each.active)) continue;
    std::vector<const admit::Throttle::Demand*> others;
    for (const peers::Link* link : links) {
      if (!link->vitals || link->silence() > kDemandLasts) continue;
      const auto demand = link->vitals->demand.find(each.active->rule().name);
      if (demand != link->vitals->demand.end()) others.push_back(&demand->second);
    }
    each.active->throttle().share_rate_with(others);
  }
}

bool Peering::may_have_backend(const std::string& address) const {
  return !mesh_.missing().empty() ||
         std::ranges::any_of(mesh_.links(), [&](const peers::Link* link) {
           return link->kind == peers::Link::Kind::kPeer &&
                  (!link->vitals || std::ranges::count(link->vitals->backends, address) > 0);
         });
}

PeersReport Peering::describe() const {
  PeersReport report{.missing = mesh_.missing().size()};
  for (const peers::Link* link : mesh_.links()) {
    if (link->kind != peers::Link::Kind::kPeer) continue;
    ++report.linked;
    if (!link->vitals) continue;
    const peers::Vitals& theirs = *link->vitals;
    std::vector<std::string> differences;
    if (theirs.version != kVersion) differences.push_back("runs version " + theirs.version);
    if (theirs.file_rules != file_rules_) differences.emplace_back("has other rules in its file");
    // One that has only just started knows no backend yet.
    if (!theirs.backends.empty() && theirs.backends != backends())
      differences.push_back(fmt::format("has the backends {}", fmt::join(theirs.backends, ", ")));
    if (differences.empty()) continue;
    ++report.differing;
    report.warnings.push_back(fmt::format(
        "{} differs from this instance: it {}; give them one version and one configuration",
        mesh_.describe(*link).title(), fmt::join(differences, ", and ")));
  }
  if (report.missing > 0 && !mesh_.has_heard_a_peer()) {
    report.warnings.emplace_back(
        "no peer has answered since this process started, so it may lack their blocks, throttles "
        "and drains; start one, or let this host reach it");
  }
  return report;
}

}  // namespace kubefront::admin
