#include "proxy/rules/active_rule.h"

#include <fmt/core.h>

namespace kubefront::rules {

ActiveRule::ActiveRule(config::Rule rule, Origin origin)
    : rule_(std::move(rule)),
      origin_(origin),
      refusal_(fmt::format("the request is {} by rule \"{}\"",
                           rule_.block ? "blocked" : "throttled", rule_.name)) {
  if (rule_.throttle) throttle_.emplace(*rule_.throttle);
}

ClientId ActiveRule::payer_for(const Who& who, Fit fit) const {
  using Per = config::Throttle::Per;
  constexpr ClientId kEveryone = 1;
  const request::Principal& principal = who.principal;
  const Per per = rule_.throttle->per;
  // A forged token must not use up its victim's rate, so a token with no name pays for itself.
  if (fit != Fit::kYes || (per == Per::kUser && principal.is_unnamed_token())) {
    return request::client_id_of(principal.token);
  }
  if (per == Per::kRule) return kEveryone;
  if (per == Per::kUser && principal.user)
    return request::client_id_of(tls::sha256(principal.user->name));
  return std::hash<std::string_view>()(who.ip) | 1;
}

request::LocalReply ActiveRule::refuse() {
  ++counts_.refused;
  return {.status = rule_.block ? 403 : 429, .message = refusal_, .invites_retry = !rule_.block};
}

}  // namespace kubefront::rules
