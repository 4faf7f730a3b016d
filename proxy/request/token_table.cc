#include "proxy/request/token_table.h"

#include <utility>

namespace kubefront::request {
namespace {

constexpr size_t kEntryBytes = 160;

template <class T, class... Arguments>
std::shared_ptr<T> make_long_lived(const Arguments&... arguments) {
  return std::allocate_shared<T>(std::pmr::polymorphic_allocator<>(long_lived_memory()),
                                 arguments...);
}

size_t bytes_of(const UserPtr& user) {
  if (!user) return 0;
  size_t bytes = sizeof(User) + user->name.size();
  for (const auto& group : user->groups) bytes += sizeof(std::pmr::string) + group.size();
  return bytes;
}

}  // namespace

std::shared_ptr<User> make_token_user(std::string_view name,
                                      const std::vector<std::string>& groups) {
  return make_long_lived<User>(name, groups, long_lived_memory());
}

UserPtr make_account(std::string_view name) {
  std::vector<std::string> groups = groups_implied_by(name);
  groups.emplace_back("system:authenticated");
  return make_token_user(name, groups);
}

void TokenTable::look_up(Principal& token) {
  const std::lock_guard lock(mutex_);
  update(token);
}

void TokenTable::note_accepted(Principal& token) {
  if (token.is_accepted_token()) return;
  const std::lock_guard lock(mutex_);
  entry_for(token)->is_accepted = true;
  update(token);
}

void TokenTable::note_review(Principal& token, Owner found) {
  const std::lock_guard lock(mutex_);
  if (found.user) learn_signer(token.claim, *found.user);
  if (!found.user) found.user = entry_for(token)->owner.user;
  set_owner(token, std::move(found));
  update(token);
}

void TokenTable::forget(const Principal& token) {
  const std::lock_guard lock(mutex_);
  const Entry* listed = entries_.find(token.credential);
  // The principal's own entry may have aged out of the table.
  for (const Entry& entry : {token.known, listed != nullptr ? *listed : nullptr}) {
    if (!entry) continue;
    entry->is_accepted = false;
    ++entry->version;
  }
  entries_.erase(token.credential);
}

void TokenTable::expire(TimePoint now) {
  const std::lock_guard lock(mutex_);
  entries_.expire(now, 1h);
}

size_t TokenTable::size() const {
  const std::lock_guard lock(mutex_);
  return entries_.size();
}

void TokenTable::update(Principal& token) {
  token.is_local_account =
      token.claim.is_account && local_signers_.find(token.claim.signer) != nullptr;
  const Entry* listed = entries_.find(token.credential);
  if (listed != nullptr || !token.is_accepted_token()) {
    token.known = listed != nullptr ? *listed : nullptr;
  }
  if (!token.known) return;
  const Owner& owner = token.known->owner;
  if (token.is_local_account && token.is_accepted_token() && !owner.user && listed != nullptr) {
    set_owner(token, {make_account(token.claim.user), Naming::kNamed});
  }
  if (owner.naming != Naming::kNotAsked) {
    if (owner.user) token.user = owner.user;
    token.naming = owner.naming;
    token.asked_at = owner.asked_at;
  }
  token.version = token.known->version + signers_version_;
}

const TokenTable::Entry& TokenTable::entry_for(const Principal& token) {
  if (const Entry* listed = entries_.find(token.credential)) return *listed;
  return entries_.put(token.credential,
                      token.is_accepted_token() ? token.known : make_long_lived<KnownToken>(),
                      kEntryBytes);
}

void TokenTable::set_owner(const Principal& token, Owner owner) {
  const Entry entry = entry_for(token);
  entries_.put(token.credential, entry, kEntryBytes + bytes_of(owner.user));
  entry->owner = std::move(owner);
  ++entry->version;
}

void TokenTable::learn_signer(const Claim& claim, const User& user) {
  if (!claim.is_account || !user.has_all_groups) return;
  const bool is_local =
      claim.user == std::string_view{user.name} && user.is_in(kServiceAccountsGroup);
  if (is_local == (local_signers_.find(claim.signer) != nullptr)) return;
  if (is_local) {
    local_signers_.put(claim.signer, {});
  } else {
    local_signers_.erase(claim.signer);
  }
  ++signers_version_;
}

}  // namespace kubefront::request
