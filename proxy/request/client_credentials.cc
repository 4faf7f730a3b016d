#include "proxy/request/client_credentials.h"

#include <algorithm>

namespace kubefront::request {
namespace {

bool is_bearer(std::string_view authorization) {
  constexpr std::string_view kScheme = "Bearer ";
  return authorization.size() > kScheme.size() && authorization.starts_with(kScheme) &&
         authorization.find_first_of(" \t", kScheme.size()) == std::string_view::npos;
}

}  // namespace

ClientId client_id_of(const tls::Sha256& digest) {
  return tls::DigestHash()(digest) | 1;
}

ClientCredentials::ClientCredentials(Authenticator& authenticator, ChainSource chain,
                                     std::string_view ip, Callback ask_to_reconnect)
    : authenticator_(authenticator), chain_(std::move(chain)), ask_to_reconnect_(ask_to_reconnect) {
  address_field_.add("x-forwarded-for", ip);
  verify();  // at once, since that frees the parsed chain
}

Certificate ClientCredentials::certificate() {
  if (generation_ != authenticator_.generation()) verify();
  if (!validity_) return Certificate::kNone;
  return validity_->contains(tls::unix_now()) ? Certificate::kValid : Certificate::kInvalid;
}

const http::Head& ClientCredentials::identity_fields(Certificate certificate) {
  if (certificate != Certificate::kValid) return address_field_;
  if (generation_ != authenticator_.generation()) verify();
  return identity_fields_;
}

void ClientCredentials::verify() {
  generation_ = authenticator_.generation();
  const std::vector<tls::CertificatePtr> chain = chain_();
  if (chain.empty()) return;
  const std::optional<tls::Identity> identity = authenticator_.verifier().verify(chain);
  validity_ = identity ? identity->window : tls::Window{.not_before = 1, .not_after = 0};
  id_ = kUnproven;
  if (!identity) return;

  user_ = identity->user;
  anonymous_user_ = user_ == "system:anonymous" ||
                    std::ranges::count(identity->groups, "system:unauthenticated") > 0;
  if (!anonymous_user_ && validity_->contains(tls::unix_now()))
    id_ = client_id_of(tls::sha256(user_));
  const config::IdentityHeaders& names = authenticator_.headers();
  identity_fields_ = address_field_;
  identity_fields_.add(names.user, user_);
  for (const std::string& group : identity->groups) identity_fields_.add(names.group, group);
  if (!identity->uid.empty()) identity_fields_.add(names.uid, identity->uid);
  identity_fields_.add(names.extra_prefix + "authentication.kubernetes.io%2fcredential-id",
                       identity->credential_id);
  identity_fields_.shrink();
}

std::optional<tls::Sha256> ClientCredentials::token_of(const http::Head& request) {
  constexpr size_t kMaxRemembered = 4096;
  size_t count = 0;
  std::string_view authorization;
  request.for_each([&](const http::Field& field) {
    if (field.known != http::Name::kAuthorization) return;
    ++count;
    authorization = field.value;
  });
  if (count != 1) return std::nullopt;
  if (last_token_ && last_token_->authorization == authorization) return last_token_->digest;
  if (!is_bearer(authorization)) return std::nullopt;
  const tls::Sha256 digest = tls::sha256(authorization);
  if (authorization.size() <= kMaxRemembered) {
    last_token_ = std::make_unique<LastToken>(LastToken{std::string(authorization), digest});
  }
  return digest;
}

}  // namespace kubefront::request
