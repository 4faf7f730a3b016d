#include "proxy/admit/active_rule.h"

#include <fmt/core.h>

namespace kubefront::admit {

ActiveRule::ActiveRule(config::Rule rule, Origin origin) : rule_(std::move(rule)), origin_(origin) {
  if (rule_.throttle) throttle_.emplace(*rule_.throttle);
}

uint64_t ActiveRule::throttle_key(const request::Caller& caller, Fit fit) const {
  using Per = config::Throttle::Per;
  constexpr uint64_t kEveryone = 1;
  const uint64_t address = Payer::stranger_at(caller.ip()).member;
  const Per per = fit == Fit::kYes ? rule_.throttle->per : Per::kUser;
  if (per != Per::kUser) return per == Per::kRule ? kEveryone : address;
  if (caller.is_authenticated()) return caller.payer().party;
  // A forged token must not use up the rate of a victim that shares its address.
  const request::Principal& principal = *caller.principal();
  return principal.is_readable_token() ? request::id_of(principal.credential) : address;
}

request::LocalReply ActiveRule::refuse() {
  ++counts_.refused;
  return {.status = rule_.block ? 403 : 429,
          .message = fmt::format("the request is {} by rule \"{}\"",
                                 rule_.block ? "blocked" : "throttled", rule_.name),
          .invites_retry = !rule_.block};
}

request::LocalReply ActiveRule::refuse_in_doubt(const request::Principal& token, Fit fit,
                                                const Doubt& doubt, TimePoint now) {
  const bool is_clients_fault = token.naming == request::Naming::kUnreadable;
  if (!is_clients_fault) {
    doubt_ = &doubt;
    doubted_at_ = now;
  }
  request::LocalReply reply = refuse();
  reply.message += fmt::format(", since its owner cannot be told from a blocked one: {}; {}",
                               doubt.cause, doubt.fix);
  reply.limit = is_clients_fault ? config::Limit::kMalformed : config::Limit::kTokenReview;
  if (is_clients_fault) {
    reply.status = 400;
  } else if (fit != Fit::kClaimed) {
    reply.status = 429;
    reply.invites_retry = true;
  }
  return reply;
}

const Doubt* ActiveRule::recent_doubt(TimePoint now) const {
  return now - doubted_at_.load() < 5min ? doubt_.load() : nullptr;
}

}  // namespace kubefront::admit
