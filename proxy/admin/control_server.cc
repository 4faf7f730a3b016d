#include "proxy/admin/control_server.h"

#include <fmt/core.h>
#include <unistd.h>

#include "files/error.h"
#include "proxy/admin/drain.h"
#include "proxy/admin/rule_json.h"
#include "proxy/admin/rules_json.h"
#include "proxy/admin/safeguard.h"
#include "proxy/config/rule_checks.h"
#include "proxy/kube/url.h"
#include "proxy/net/unix_socket.h"

namespace kubefront::admin {
namespace {

constexpr size_t kMaxCommandRules = 1000;
constexpr std::string_view kUnreachable = "commands cannot reach this process";

AdminResponse json_response(int status, const Json& body) {
  return {status, {{"content-type", "application/json"}}, to_text(body)};
}

Json share_json(const admit::Impact::Share& share) {
  return {{"matched", rounded(share.matched)}, {"all", rounded(share.all)}};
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
    wanted = {
        json.contains("name") ? config::Rule{json.at("name")} : command_rule_from(json.at("rule")),
        by, now, seconds > 0 ? now + seconds + 1 : 0};
    force = json.value("force", false);
  }

  CommandRule wanted;
  bool force;
};

ControlServer::ControlServer(net::Loop& loop, const config::Config& config, OperatorState& state,
                             Peering& peering, const health::HealthMonitor& health,
                             AdminServer& admin, Reload reload)
    : loop_(loop),
      config_(config),
      state_(state),
      peering_(peering),
      health_(health),
      admin_(admin),
      reload_(std::move(reload)),
      server_(loop, config::kMiB) {}

std::unique_ptr<ControlSocket> ControlServer::prepare(
    const config::Config& config, const ControlSocket::Predecessor& predecessor) {
  if (socket_ && socket_->is_in_runtime_folder() == config.state_dir.empty()) return nullptr;
  try {
    return std::make_unique<ControlSocket>(loop_, config, predecessor,
                                           [this](Descriptor socket) { serve(std::move(socket)); });
  } catch (const Error& error) {
    if (!config.state_dir.empty()) throw;
    // Nobody has asked for a folder, so the lack of one must not keep the cluster down.
    log::error(kUnreachable, {{"cause", error.what()}});
    return nullptr;
  }
}

void ControlServer::commit(std::unique_ptr<ControlSocket> socket) {
  if (!socket) return;
  socket_ = std::move(socket);
  try {
    socket_->publish();
    log::info("listening", {{"commands", (socket_->folder() / kSocketFile).native()}});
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
  if (route == "POST /reload") {
    reload(by, respond);
  } else if (route == "PUT /rules" || route == "DELETE /rules") {
    change_rule(Change(query, by), head.method() == "PUT", respond);
  } else if (route == "POST /drain" || route == "POST /undrain") {
    change_drain(query, route == "POST /drain", by, respond);
  } else if (route == "GET /link") {
    respond(json_response(200, {{"link", page_link()}}));
  } else if (head.method() == "GET") {
    admin_.answer(head, Access::kNames, respond);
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
  const DrainDecision decision = decide_drain(query, draining, health_.describe());
  if (!decision.error.empty())
    return respond(json_response(decision.status, {{"error", decision.error}}));
  try {
    state_.require_writable();
    for (const std::string& address : decision.addresses) {
      draining ? state_.drain(address, decision.causes_outage) : state_.undrain(address);
      log::change(draining ? "backend drained" : "backend undrained",
                  {{"backend", address}, {"by", by}});
    }
    respond_when_settled([decision] { return Json{{"backends", decision.addresses}}; }, respond);
  } catch (const Error& error) {
    refuse(error, respond);
  }
}

void ControlServer::reload(const std::string& by, const Respond& respond) {
  log::change("reload asked for", {{"by", by}});
  reload_([this, respond](const ReloadResult& result) {
    if (!result.problem.empty()) {
      return respond(
          json_response(result.should_ask_again ? 503 : 409, {{"error", result.problem}}));
    }
    respond(json_response(200, {{"file", config_.file.native()},
                                {"new_process", result.new_pid != 0},
                                {"pid", result.new_pid != 0 ? result.new_pid : getpid()}}));
  });
}

void ControlServer::change_rule(Change change, bool puts, const Respond& respond) {
  const std::string& name = change.wanted.rule.name;
  if (std::ranges::count(config_.rules, name, &config::Rule::name) > 0) {
    throw Error(
        fmt::format("the rule {} is in the configuration file; remove it there, and reload", name));
  }
  if (!name.starts_with("block:") && !name.starts_with("throttle:")) {
    throw Error(fmt::format("no rule is called {}; `kubefront rules` shows their names", name));
  }
  if (const CommandRule* present = state_.ledger().find_rule(name); present != nullptr && !puts)
    change.wanted.rule = present->rule;
  if (puts && config_.state_dir.empty()) {
    throw Error(
        "a restart would lose this rule, since there is nowhere to save it. Set `state_dir` in "
        "kubefront's configuration, and reload it");
  }
  peering_.measure(change.wanted.rule, [this, puts, change, respond](const admit::Impact& impact) {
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

void ControlServer::put(const Change& change, const admit::Impact& impact, const Respond& respond) {
  const config::Rule& rule = change.wanted.rule;
  if (rule.match.empty()) throw Error("say which requests are meant");
  if (config_.mode == config::Mode::kPassthrough && !rule.applies_to_connections()) {
    throw Error("passthrough mode sees only addresses, so it can do nothing but `block --address`");
  }
  if (const std::string cause = config::why_never_matched(rule.match); !cause.empty()) {
    throw Error("that can never match: " + cause);
  }
  const CommandRule* old = state_.ledger().find_rule(rule.name);
  if (old != nullptr && old->rule == rule && old->expires == change.wanted.expires) {
    // An instance that is cut off may have removed it, and this command is the later one.
    state_.set_rule(CommandRule(*old));
    return confirm(change, false, impact, respond);
  }
  if (const std::string vital = vital_callers_hit_by(rule.match, impact);
      !vital.empty() && !change.force) {
    throw Error(
        fmt::format("this would hit {}; narrow it with --user or --group, or add --force", vital));
  }
  if (old == nullptr && state_.ledger().rules().size() >= kMaxCommandRules) {
    throw Error(
        fmt::format("commands can set at most {} rules; join some with `*`", kMaxCommandRules));
  }
  state_.set_rule(change.wanted);
  const int64_t expires = change.wanted.expires;
  log::change("rule set", {{"rule", rule.name},
                           {"action", rule.describe_action()},
                           {"match", rule.match.to_flags()},
                           {"expires", expires > 0 ? tls::format_time(expires) : "never"},
                           {"by", change.wanted.by}});
  confirm(change, true, impact, respond);
}

void ControlServer::remove(const Change& change, const admit::Impact& impact,
                           const Respond& respond) {
  const config::Rule& rule = change.wanted.rule;
  const bool changed = state_.ledger().find_rule(rule.name) != nullptr;
  state_.remove_rule(rule.name);
  if (changed) {
    log::change("rule removed",
                {{"rule", rule.name}, {"match", rule.match.to_flags()}, {"by", change.wanted.by}});
  }
  confirm(change, changed, impact, respond);
}

void ControlServer::confirm(const Change& change, bool changed, const admit::Impact& impact,
                            const Respond& respond) {
  const auto make_answer = [this, changed, impact, name = change.wanted.rule.name,
                            selectors = change.wanted.rule.match.to_flags()]() -> Json {
    Json rule;
    for (const RuleReport& each : state_.rules()) {
      if (each.active->rule().name == name) rule = rule_json(each);
    }
    return {{"now", tls::unix_now()},
            {"changed", changed},
            {"name", name},
            {"selectors", selectors},
            {"rule", std::move(rule)},
            {"traffic",
             {{"requests_per_second", share_json(impact.per_second)},
              {"open", share_json(impact.open)}}}};
  };
  respond_when_settled(make_answer, respond);
}

void ControlServer::respond_when_settled(std::function<Json()> make_answer,
                                         const Respond& respond) {
  peering_.settle([this, make_answer = std::move(make_answer), respond](Json instances) {
    Json answer = make_answer();
    answer["instances"] = std::move(instances);
    answer["saved"] = state_.save_problem().empty();
    if (!state_.save_problem().empty()) answer["save_problem"] = state_.save_problem();
    respond(json_response(200, answer));
  });
}

}  // namespace kubefront::admin
