#include "proxy/server/control_server.h"

#include <fmt/core.h>

#include "files/error.h"
#include "proxy/config/rule_checks.h"
#include "proxy/control/safeguard.h"
#include "proxy/kube/url.h"
#include "proxy/net/unix_socket.h"
#include "proxy/observe/drain.h"
#include "proxy/observe/rules_json.h"
#include "proxy/rules/rule_json.h"

namespace kubefront::server {
namespace {

using observe::Json;

constexpr size_t kMaxCommandRules = 1000;
constexpr std::string_view kUnreachable = "commands cannot reach this process";

observe::AdminResponse json_response(int status, const Json& body) {
  return {status, {{"content-type", "application/json"}}, observe::to_text(body)};
}

Json share_json(const rules::Impact::Share& share) {
  return {{"matched", observe::rounded(share.matched)}, {"all", observe::rounded(share.all)}};
}

// The kernel vouches for `peer`. The login name is the command's own word.
std::string describe_sender(std::string_view query, const ucred& peer) {
  const std::optional<kube::Unescaped> login = kube::query_value(query, "login");
  return fmt::format("{} (uid {}, pid {})", login ? login->text() : "?", peer.uid, peer.pid);
}

}  // namespace

struct ControlServer::Change {
  Change(std::string_view query, const std::string& by) {
    const std::optional<kube::Unescaped> text = kube::query_value(query, "change");
    const Json json = Json::parse(text ? text->text() : "");
    const int64_t now = tls::unix_now();
    const int64_t seconds = json.value("seconds", 0);
    // One more, since the present second has begun.
    wanted = {rules::command_rule_from(json.at("rule")), by, now,
              seconds > 0 ? now + seconds + 1 : 0};
    force = json.value("force", false);
  }

  bool is_for(const control::CommandRule& other) const {
    return other.rule.name == wanted.rule.name;
  }

  control::CommandRule wanted;
  bool force;
};

ControlServer::ControlServer(net::Loop& loop, const config::Config& config, OperatorState& state,
                             WorkerPool& workers, Backends& backends, AdminServer& admin)
    : loop_(loop),
      config_(config),
      state_(state),
      workers_(workers),
      backends_(backends),
      admin_(admin),
      server_(loop, config::kMiB) {}

std::unique_ptr<control::ControlSocket> ControlServer::prepare(
    const config::Config& config, const control::ControlSocket::Predecessor& predecessor) {
  if (socket_ && socket_->is_in_runtime_folder() == config.state_dir.empty()) return nullptr;
  try {
    return std::make_unique<control::ControlSocket>(
        loop_, config, predecessor, [this](Descriptor socket) { serve(std::move(socket)); });
  } catch (const Error& error) {
    if (!config.state_dir.empty()) throw;
    // Nobody has asked for a folder, so the lack of one must not keep the cluster down.
    log::error(kUnreachable, {{"cause", error.what()}});
    return nullptr;
  }
}

void ControlServer::commit(std::unique_ptr<control::ControlSocket> socket) {
  if (!socket) return;
  socket_ = std::move(socket);
  try {
    socket_->publish();
    log::info("listening", {{"commands", (socket_->folder() / control::kSocketFile).native()}});
  } catch (const Error& error) {
    log::error(kUnreachable, {{"cause", error.what()}});
  }
}

void ControlServer::hand_over() {
  if (socket_) socket_->accept_waiting();
  socket_.reset();
}

void ControlServer::serve(Descriptor socket) {
  const ucred peer = net::peer_of(socket.get());
  server_.serve(std::move(socket), [this, peer](const http::Head& head, const Respond& respond) {
    try {
      handle(head, peer, respond);
    } catch (const std::exception& error) {
      respond(json_response(400, {{"error", error.what()}}));
    }
  });
}

void ControlServer::handle(const http::Head& head, const ucred& peer, const Respond& respond) {
  std::string_view query = head.target();
  const std::string route = fmt::format("{} {}", head.method(), kube::take_until(query, '?'));
  const std::string by = describe_sender(query, peer);
  if (route == "GET /rules") {
    respond(json_response(
        200, {{"now", tls::unix_now()}, {"rules", observe::rules_json(state_.rules())}}));
  } else if (route == "PUT /rules" || route == "DELETE /rules") {
    change_rule(Change(query, by), head.method() == "PUT", respond);
  } else if (route == "POST /drain" || route == "POST /undrain") {
    change_drain(query, route == "POST /drain", by, respond);
  } else if (route == "GET /link") {
    respond(json_response(200, {{"link", page_link()}}));
  } else if (head.method() == "GET") {
    admin_.answer(head, observe::Access::kNames, respond);
  } else {
    throw Error("this kubefront does not know that command; upgrade it");
  }
}

// A browser sends no fragment, so the secret stays out of any proxy's log.
std::string ControlServer::page_link() const {
  if (!config_.admin) throw Error("there is no page, since `admin` is off");
  return fmt::format("http://{}/#secret={}", config_.admin->on_this_host().to_string(),
                     admin_.secret());
}

void ControlServer::change_drain(std::string_view query, bool draining, const std::string& by,
                                 const Respond& respond) {
  const observe::DrainDecision decision =
      observe::decide_drain(query, draining, backends_.describe_backends());
  if (!decision.error.empty())
    return respond(json_response(decision.status, {{"error", decision.error}}));
  try {
    state_.require_writable();
    for (const std::string& address : decision.addresses) {
      backends_.set_draining(address, draining);
      log::change(draining ? "backend drained" : "backend undrained",
                  {{"backend", address}, {"by", by}});
    }
    respond(json_response(200, {{"backends", decision.addresses}}));
  } catch (const Error& error) {
    refuse(error, respond);
  }
}

void ControlServer::change_rule(const Change& change, bool puts, const Respond& respond) {
  if (puts && config_.state_dir.empty()) {
    throw Error(
        "a restart would lose this rule, since there is nowhere to save it. Set `state_dir` in "
        "kubefront's configuration, and reload it");
  }
  workers_.measure(change.wanted.rule.match,
                   [this, puts, change, respond](const rules::Impact& impact) {
                     try {
                       state_.require_writable();
                       puts ? put(change, impact, respond) : remove(change, impact, respond);
                     } catch (const Error& error) {
                       refuse(error, respond);
                     }
                   });
}

// After a 503 the command tries again.
void ControlServer::refuse(const Error& error, const Respond& respond) const {
  respond(json_response(state_.is_read_only() ? 503 : 409, {{"error", error.what()}}));
}

void ControlServer::put(const Change& change, const rules::Impact& impact, const Respond& respond) {
  const config::Rule& rule = change.wanted.rule;
  if (config_.mode == config::Mode::kPassthrough && !rule.applies_to_connections()) {
    throw Error("passthrough mode sees only addresses, so it can do nothing but `block --address`");
  }
  if (const std::string cause = config::why_never_matched(rule.match); !cause.empty()) {
    throw Error("that can never match: " + cause);
  }
  std::vector<control::CommandRule> rules = state_.state().rules;
  const auto old = std::ranges::find_if(rules, std::bind_front(&Change::is_for, &change));
  if (old != rules.end() && old->rule == rule && old->expires == change.wanted.expires) {
    return confirm(change, false, impact, respond);
  }
  if (const std::string vital = control::vital_callers_hit_by(rule.match, impact);
      !vital.empty() && !change.force) {
    throw Error(
        fmt::format("this would hit {}; narrow it with --user or --group, or add --force", vital));
  }
  if (old != rules.end()) rules.erase(old);
  if (rules.size() >= kMaxCommandRules) throw Error("there are too many rules; join some with `*`");
  rules.push_back(change.wanted);
  state_.set_rules(std::move(rules));
  const int64_t expires = change.wanted.expires;
  log::change("rule set", {{"rule", rule.name},
                           {"action", rule.describe_action()},
                           {"match", rule.match.to_flags()},
                           {"expires", expires > 0 ? tls::format_time(expires) : "never"},
                           {"by", change.wanted.by}});
  confirm(change, true, impact, respond);
}

void ControlServer::remove(const Change& change, const rules::Impact& impact,
                           const Respond& respond) {
  std::vector<control::CommandRule> rules = state_.state().rules;
  const bool changed = std::erase_if(rules, std::bind_front(&Change::is_for, &change)) > 0;
  if (changed) {
    state_.set_rules(std::move(rules));
    const config::Rule& rule = change.wanted.rule;
    log::change("rule removed",
                {{"rule", rule.name}, {"match", rule.match.to_flags()}, {"by", change.wanted.by}});
  }
  confirm(change, changed, impact, respond);
}

// Each worker answers after it has applied the rules.
void ControlServer::confirm(const Change& change, bool changed, const rules::Impact& impact,
                            const Respond& respond) {
  workers_.gather_stats([=, this, name = change.wanted.rule.name](const observe::Stats& /*sum*/) {
    Json rule;
    for (const observe::RuleReport& each : state_.rules()) {
      if (each.active->rule().name == name) rule = observe::rule_json(each);
    }
    respond(json_response(200, {{"now", tls::unix_now()},
                                {"changed", changed},
                                {"name", name},
                                {"rule", std::move(rule)},
                                {"traffic",
                                 {{"requests_per_second", share_json(impact.per_second)},
                                  {"open", share_json(impact.open)}}}}));
  });
}

}  // namespace kubefront::server
