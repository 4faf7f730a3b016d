#include "proxy/request/client_credentials.h"

#include <algorithm>

#include "proxy/request/bearer_token.h"
#include "tls/ecdsa_twin.h"

namespace kubefront::request {
namespace {

bool is_plain_bearer(std::string_view authorization) {
  constexpr std::string_view kScheme = "Bearer ";
  return authorization.size() > kScheme.size() && authorization.starts_with(kScheme) &&
         authorization.find_first_of(" \t", kScheme.size()) == std::string_view::npos;
}

PrincipalPtr invalid_certificate(std::string_view common_name) {
  return std::make_shared<Principal>(
      Principal{.kind = Principal::Kind::kInvalidCertificate,
                .claim = std::string(common_name.substr(0, kMaxShownName))});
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
  if (!presented_) return Certificate::kNone;
  return presented_->rejection_at(tls::unix_now()) ? Certificate::kInvalid : Certificate::kValid;
}

bool ClientCredentials::has_lost_its_ca() {
  return user_ && !authenticator_.verifier().has_anchor(anchor_) &&
         certificate() != Certificate::kValid;
}

const PrincipalPtr& ClientCredentials::principal(Certificate certificate) {
  if (certificate == Certificate::kValid && !principal_->user) {
    principal_ = std::make_shared<Principal>(Principal{Principal::Kind::kCertificate, user_});
  } else if (certificate == Certificate::kInvalid && principal_->user) {
    principal_ = invalid_certificate(user_->name);
  }
  return principal_;
}

const http::Head& ClientCredentials::identity_fields(Certificate certificate) {
  if (certificate != Certificate::kValid) return address_field_;
  if (generation_ != authenticator_.generation()) verify();
  return identity_fields_;
}

void ClientCredentials::verify() {
  generation_ = authenticator_.generation();
  const std::vector<tls::CertificatePtr> chain = chain_();
  if (chain.empty()) {
    principal_ = std::make_shared<Principal>();
    return;
  }
  const X509* leaf = chain.front().get();
  const std::optional<tls::Identity> identity = authenticator_.verifier().verify(chain);
  presented_ = std::make_unique<PresentedCertificate>(
      PresentedCertificate{tls::sha256(leaf), tls::subject_of(leaf).substr(0, kMaxShownName),
                           identity ? identity->window : tls::window_of(leaf)});
  principal_ = invalid_certificate(identity ? identity->user : tls::common_name_of(leaf));
  id_ = kUnproven;
  if (identity) {
    presented_->twin = tls::twin_sha256(leaf);
    trust(*identity);
  } else {
    presented_->fault = authenticator_.verifier().explain(chain);
  }
}

void ClientCredentials::trust(const tls::Identity& identity) {
  user_ = std::make_shared<User>(identity.user, identity.groups);
  anchor_ = identity.anchor;
  anonymous_user_ = identity.user == "system:anonymous" ||
                    std::ranges::count(identity.groups, "system:unauthenticated") > 0;
  if (!anonymous_user_ && identity.window.contains(tls::unix_now()))
    id_ = client_id_of(tls::sha256(identity.user));
  const config::IdentityHeaders& names = authenticator_.headers();
  identity_fields_ = address_field_;
  identity_fields_.add(names.user, identity.user);
  for (const std::string& group : identity.groups) identity_fields_.add(names.group, group);
  if (!identity.uid.empty()) identity_fields_.add(names.uid, identity.uid);
  identity_fields_.add(names.extra_prefix + "authentication.kubernetes.io%2fcredential-id",
                       identity.credential_id);
  identity_fields_.shrink();
}

ClientCredentials::Token ClientCredentials::token_of(const http::Head& request) {
  constexpr size_t kMaxRemembered = 4096;
  size_t count = 0;
  std::string_view authorization;
  request.for_each([&](const http::Field& field) {
    if (field.known != http::Name::kAuthorization) return;
    ++count;
    authorization = field.value;
  });
  if (count == 1 && last_token_ && last_token_->authorization == authorization) {
    return {last_token_->principal, true};
  }
  const std::string text = bearer_token_of(request);
  if (text.empty()) return {};
  Token token{std::make_shared<Principal>(
                  Principal{.kind = Principal::Kind::kToken, .token = tls::sha256(text)}),
              count == 1 && is_plain_bearer(authorization)};
  authenticator_.token_names().resolve(*token.principal);
  if (!token.principal->user) {
    Claim claim = claim_of(text);
    token.principal->claim = std::move(claim.user);
    token.principal->claims_service_account = claim.is_service_account;
  }
  if (token.is_plain && authorization.size() <= kMaxRemembered) {
    last_token_ =
        std::make_unique<LastToken>(LastToken{std::string(authorization), token.principal});
  }
  return token;
}

// Requests that were accepted before, such as open watches, keep the name.
PrincipalPtr ClientCredentials::forget_name(const PrincipalPtr& token) {
  authenticator_.token_names().forget(token->token);
  if (!token->user) return token;
  auto unnamed = std::make_shared<Principal>(
      Principal{.kind = Principal::Kind::kToken,
                .claim = std::string(token->name().substr(0, kMaxShownName)),
                .token = token->token});
  if (last_token_ && last_token_->principal == token) last_token_->principal = unnamed;
  return unnamed;
}

}  // namespace kubefront::request
