#include "proxy/exchange/caller.h"

#include <algorithm>
#include <ctime>

namespace kubefront::exchange {
namespace {

using upstream::Credential;

// Longer than the other apiservers' informers usually lag behind a write.
constexpr Duration kCachedWritePin = 5s;

bool is_bearer(std::string_view authorization) {
  constexpr std::string_view kScheme = "Bearer ";
  return authorization.size() > kScheme.size() && authorization.starts_with(kScheme) &&
         authorization.find_first_of(" \t", kScheme.size()) == std::string_view::npos;
}

}  // namespace

Caller::Caller(Context& context, tls::Engine& tls, std::string_view ip, Callback ask_to_reconnect)
    : context_(context), tls_(tls), ask_to_reconnect_(ask_to_reconnect), turnstile_(context.loop) {
  address_field_.add("x-forwarded-for", ip);
}

Credential Caller::credential() {
  if (identity_epoch_ != context_.identity_epoch) identify();
  if (!has_certificate_) return Credential::kNone;
  const int64_t now = std::time(nullptr);
  const bool valid = trusted_ && now >= not_before_ && now <= not_after_;
  return valid ? Credential::kFrontProxy : Credential::kThrowaway;
}

void Caller::identify() {
  identity_epoch_ = context_.identity_epoch;
  const std::vector<tls::CertificatePtr> chain = tls_.client_chain();
  has_certificate_ = !chain.empty();
  if (!has_certificate_) return;
  std::vector<X509*> presented;
  presented.reserve(chain.size());
  for (const tls::CertificatePtr& certificate : chain) presented.push_back(certificate.get());
  const std::optional<tls::Identity> identity = context_.verifier->verify(presented);
  trusted_ = identity.has_value();
  if (!identity) return;

  user_ = identity->user;
  not_before_ = identity->not_before;
  not_after_ = identity->not_after;
  anonymous_user_ =
      user_ == "system:anonymous" || std::find(identity->groups.begin(), identity->groups.end(),
                                               "system:unauthenticated") != identity->groups.end();
  const config::IdentityHeaders& names = context_.config.identity_headers;
  identity_fields_ = address_field_;
  identity_fields_.add(names.user, user_);
  for (const std::string& group : identity->groups) identity_fields_.add(names.group, group);
  if (!identity->uid.empty()) identity_fields_.add(names.uid, identity->uid);
  identity_fields_.add(names.extra_prefix + "authentication.kubernetes.io%2fcredential-id",
                       identity->credential_id);
  identity_fields_.shrink();
}

const http::Head& Caller::added_fields(Credential credential) const {
  return credential == Credential::kFrontProxy ? identity_fields_ : address_field_;
}

// A kubelet has most likely renewed its certificate, and presents it only in a new handshake.
void Caller::note_unauthorized(Credential credential) {
  if (credential == Credential::kThrowaway && !user_.empty()) ask_to_reconnect_();
}

uint64_t Caller::token_of(const http::Head& request) {
  size_t count = 0;
  std::string_view authorization;
  request.for_each([&](const http::Field& field) {
    if (field.known != http::Name::kAuthorization) return;
    ++count;
    authorization = field.value;
  });
  if (count != 1) return 0;
  if (authorization != last_authorization_) {
    constexpr size_t kMaxRemembered = 4096;
    const uint64_t token = is_bearer(authorization) ? TokenProofs::hash(authorization) : 0;
    if (authorization.size() > kMaxRemembered) return token;
    last_authorization_ = authorization;
    last_token_ = token;
  }
  return last_token_;
}

void Caller::add_head_bytes(ptrdiff_t bytes) {
  head_bytes_ += static_cast<size_t>(bytes);
  context_.unqueued_bytes += static_cast<size_t>(bytes);
}

std::optional<unsigned> Caller::pinned_slot() const {
  const config::Balance balance = context_.config.balance;
  const bool pinned = balance == config::Balance::kConnection ||
                      (balance == config::Balance::kAuto && (context_.balancer.versions_differ() ||
                                                             context_.loop.now() < pinned_until_));
  return pinned ? slot_ : std::nullopt;
}

void Caller::note_backend(const upstream::Pool& pool, bool cached_write) {
  const std::optional<unsigned> pinned = pinned_slot();
  if (cached_write || !pinned || (pinned != pool.slot() && !context_.balancer.can_serve(*pinned))) {
    slot_ = pool.slot();
  }
  if (cached_write) pinned_until_ = context_.loop.now() + kCachedWritePin;
}

}  // namespace kubefront::exchange
