#include "proxy/server/control_server.h"

#include <fmt/core.h>

#include "files/error.h"
#include "proxy/config/rule_checks.h"
#include "proxy/control/safeguard.h"
#include "proxy/kube/url.h"
#include "proxy/net/unix_socket.h"
#include "proxy/observe/rules_json.h"
#include "proxy/rules/rule_json.h"

namespace kubefront::server {
namespace {

using observe::Json;

constexpr size_t kMaxCommandRules = 1000;

observe::AdminResponse json_response(int status, const Json& body) {
  return {status, {{"content-type", "application/json"}}, observe::to_text(body)};
}

Json share_json(const rules::Impact::Share& share) {
  return {{"matched", observe::rounded(share.matched)}, {"all", observe::rounded(share.all)}};
}

}  // namespace

struct ControlServer::Change {
  // The kernel vouches for `peer`. The login name is the command's own word.
  Change(std::string_view target, const std::string& peer) {
    kube::take_until(target, '?');
    const std::optional<kube::Unescaped> text = kube::query_value(target, "change");
    const Json json = Json::parse(text ? text->text() : "");
    const int64_t now = tls::unix_now();
    const int64_t seconds = json.value("seconds", 0);
    // One more, since the present second has begun.
    wanted = {rules::command_rule_from(json.at("rule")),
              fmt::format("{} ({})", json.value("login", "?"), peer), now,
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
                             WorkerPool& workers)
    : loop_(loop), config_(config), state_(state), workers_(workers), server_(loop, config::kMiB) {}

std::unique_ptr<control::ControlSocket> ControlServer::prepare(const config::Config& config,
                                                               bool takes_over) {
  if (socket_ || config.state_dir.empty()) return nullptr;
  return std::make_unique<control::ControlSocket>(
      loop_, config.state_dir, takes_over, [this](Descriptor socket) { serve(std::move(socket)); });
}

void ControlServer::commit(std::unique_ptr<control::ControlSocket> socket) {
  if (!socket) return;
  socket_ = std::move(socket);
  try {
    socket_->publish();
  } catch (const Error& error) {
    log::error("`kubefront block` and its kin cannot reach this process",
               {{"cause", error.what()}});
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
      handle(head, fmt::format("uid {}, pid {}", peer.uid, peer.pid), respond);
    } catch (const std::exception& error) {
      respond(json_response(400, {{"error", error.what()}}));
    }
  });
}

void ControlServer::handle(const http::Head& head, const std::string& peer,
                           const Respond& respond) {
  const bool puts = head.method() == "PUT";
  if (!head.target().starts_with("/rules") ||
      (head.method() != "GET" && !puts && head.method() != "DELETE")) {
    throw Error("this kubefront does not know that command; upgrade it");
  }
  if (head.method() == "GET") {
    return respond(json_response(
        200, {{"now", tls::unix_now()}, {"rules", observe::rules_json(state_.rules())}}));
  }
  const Change change(head.target(), peer);
  workers_.measure(
      change.wanted.rule.match, [this, puts, change, respond](const rules::Impact& impact) {
        try {
          state_.require_writable();
          puts ? put(change, impact, respond) : remove(change, impact, respond);
        } catch (const Error& error) {
          respond(json_response(state_.is_read_only() ? 503 : 409, {{"error", error.what()}}));
        }
      });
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
