#include "proxy/request/client_credentials.h"

#include <algorithm>

#include "proxy/request/bearer_token.h"
#include "tls/ecdsa_twin.h"

namespace kubefront::request {
namespace {

PrincipalPtr invalid_certificate(std::string_view common_name) {
  return std::make_shared<Principal>(
      Principal{.kind = Principal::Kind::kInvalidCertificate,
                .claim = {std::string(common_name.substr(0, kMaxShownName))}});
}

}  // namespace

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
    principal_ = std::make_shared<Principal>(
        Principal{.kind = Principal::Kind::kCertificate, .credential = presented_->sha256});
    principal_->user = user_;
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
  paying_.reset();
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
  if (!anonymous_user_ && identity.window.contains(tls::unix_now())) {
    paying_ = principal(Certificate::kValid);
  }

  const config::IdentityHeaders& names = authenticator_.headers();
  identity_fields_ = address_field_;
  identity_fields_.add(names.user, identity.user);
  for (const std::string& group : identity.groups) identity_fields_.add(names.group, group);
  if (!identity.uid.empty()) identity_fields_.add(names.uid, identity.uid);
  identity_fields_.add(names.extra_prefix + "authentication.kubernetes.io%2fcredential-id",
                       identity.credential_id);
  identity_fields_.shrink();
}

Payer ClientCredentials::payer() const {
  if (!paying_) return Payer::stranger_at(ip());
  authenticator_.tokens().recall(*paying_);
  return paying_->payer();
}

PrincipalPtr ClientCredentials::token_of(const http::Head& request) {
  constexpr size_t kMaxRemembered = 4096;
  const std::string_view authorization = request.get(http::Name::kAuthorization);
  if (!request.upgrade && last_token_ && last_token_->authorization == authorization) {
    const PrincipalPtr& token = last_token_->principal;
    // Another connection may have met a 401.
    if (token->user && !token->is_accepted_token()) without_name(token);
    authenticator_.tokens().recall(*token);
    return token;
  }
  const std::optional<std::string> text = bearer_token_of(request);
  if (text && text->empty()) return nullptr;
  auto token = std::make_shared<Principal>(Principal{.kind = Principal::Kind::kToken});
  if (!text) {
    token->naming = Naming::kUnreadable;
    token->claim.is_obscure = true;
    return token;
  }
  token->credential = tls::sha256(*text);
  token->claim = claim_of(*text);
  authenticator_.tokens().recall(*token);
  if (!request.upgrade && authorization.size() <= kMaxRemembered) {
    last_token_ = std::make_unique<LastToken>(LastToken{std::string(authorization), token});
  }
  return token;
}

PrincipalPtr ClientCredentials::forget(const PrincipalPtr& token) {
  authenticator_.tokens().forget(*token);
  return token->user ? without_name(token) : token;
}

// It is a new Principal, so that requests that were accepted before keep the name.
PrincipalPtr ClientCredentials::without_name(const PrincipalPtr& token) {
  auto unnamed = std::make_shared<Principal>();
  unnamed->kind = Principal::Kind::kToken;
  unnamed->claim = token->claim;
  unnamed->credential = token->credential;
  if (!unnamed->claim.is_account) unnamed->claim.user = token->name().substr(0, kMaxShownName);
  if (last_token_ && last_token_->principal == token) last_token_->principal = unnamed;
  return unnamed;
}

}  // namespace kubefront::request
