#pragma once

#include <string_view>

#include "proxy/request/principal.h"

namespace kubefront::admit {

// Why a token cannot be told from that of a blocked caller, and the way out. Clients and operators
// read the same words.
struct Doubt {
  std::string_view cause;
  std::string_view fix;

  static const Doubt& about(request::Naming naming, bool reviews_tokens) {
    static constexpr Doubt kUnreadable{"the request has two tokens, or an oddly spelled one",
                                       "send one plain token"};
    static constexpr Doubt kTurnedOff{"`review_tokens` is off", "turn it on, or remove the rule"};
    static constexpr Doubt kRefused{
        "the apiserver refuses the token's SelfSubjectReview, as when an admission webhook denies "
        "it or is down",
        "exclude selfsubjectreviews from that webhook, which a client certificate still can, or "
        "remove the rule"};
    static constexpr Doubt kUnanswered{
        "no apiserver has answered the token's SelfSubjectReview, or flow control turned it away",
        "try again when the apiservers have recovered, or remove the rule"};
    if (naming == request::Naming::kUnreadable) return kUnreadable;
    if (!reviews_tokens) return kTurnedOff;
    return naming == request::Naming::kRefused ? kRefused : kUnanswered;
  }
};

}  // namespace kubefront::admit
