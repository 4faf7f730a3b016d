#pragma once

#include <atomic>
#include <mutex>
#include <variant>

#include "proxy/base/recent_map.h"
#include "proxy/request/principal.h"

namespace kubefront::request {

// What the process knows of bearer tokens, by digest and in bounded space: whether the apiservers
// accept each, and whose it is. Made-up tokens get no entry. A Principal keeps its token's entry,
// so a usual request takes no lock.
//
// A service account's token needs no review once another has shown that its signer is this
// cluster. Other clusters' tokens look the same, but may stand for other names.
class TokenTable {
 public:
  // Brings the principal up to date. Does nothing for one that is no token.
  void recall(Principal& principal) {
    if (principal.is_readable_token() && !is_current(principal)) look_up(principal);
  }
  // An apiserver has let the token in.
  void note_accepted(Principal& token);
  // Without a user in `found`, the token keeps the one that it had.
  void note_review(Principal& token, Owner found);
  // After a 401. Principals that have its name keep that, as an open watch keeps its access.
  void forget(const Principal& token);

  // Call now and then.
  void expire(TimePoint now);
  size_t size() const;

 private:
  using Entry = std::shared_ptr<KnownToken>;

  bool is_current(const Principal& token) const {
    return token.known && token.version == token.known->version + signers_version_;
  }
  void look_up(Principal& token);
  void update(Principal& token);
  const Entry& entry_for(const Principal& token);
  void set_owner(const Principal& token, Owner owner);
  void learn_signer(const Claim& claim, const User& user);

  mutable std::mutex mutex_;
  // Weighed in bytes. The newer half alone holds a large cluster's pods.
  RecentMap<tls::Sha256, Entry, tls::DigestHash> entries_{size_t{16} << 20};
  RecentMap<uint64_t, std::monostate, std::hash<uint64_t>> local_signers_{64};
  std::atomic<uint32_t> signers_version_ = 0;
};

// In memory that outlasts connections, as the table's entries do.
std::shared_ptr<User> make_token_user(std::string_view name,
                                      const std::vector<std::string>& groups);
// With the groups that the apiserver gives a service account.
UserPtr make_account(std::string_view name);

}  // namespace kubefront::request
