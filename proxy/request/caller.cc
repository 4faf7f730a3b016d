#include "proxy/request/caller.h"

namespace kubefront::request {

Caller::Caller(ClientCredentials& client, const http::Head& request)
    : client_(client), certificate_(client.certificate()) {
  if (certificate_ != Certificate::kValid) {
    ClientCredentials::Token token = client.token_of(request);
    principal_ = std::move(token.principal);
    has_provable_token_ = token.is_plain && certificate_ == Certificate::kNone;
  }
  if (!principal_) principal_ = client.principal(certificate_);
}

bool Caller::is_authenticated() const {
  if (certificate_ == Certificate::kValid) return !client_.is_anonymous_user();
  return has_provable_token_ &&
         client_.authenticator().accepted_tokens().contains(principal_->token);
}

ClientId Caller::id() const {
  if (!is_authenticated()) return kUnproven;
  return has_provable_token_ ? client_id_of(principal_->token) : client_.id();
}

const http::Head& Caller::replace_identity_fields(http::Head& request) const {
  request.remove_if([&](const http::Field& field) {
    // Beside a valid certificate the apiserver ignores a token, so it need not travel.
    if (field.known == http::Name::kAuthorization) return certificate_ == Certificate::kValid;
    return client_.authenticator().is_reserved(field.name);
  });
  return client_.identity_fields(certificate_);
}

void Caller::note_status(int status) {
  TokenCache& accepted = client_.authenticator().accepted_tokens();
  if (has_provable_token_ && status / 100 == 2) {
    accepted.insert(principal_->token);
    client_.note_accepted(principal_->token);
  }
  if (status != 401) return;
  if (principal_->kind == Principal::Kind::kToken) {
    accepted.erase(principal_->token);
    principal_ = client_.forget_name(principal_);
  }
  if (certificate_ == Certificate::kInvalid) client_.reconnect_if_once_trusted();
}

}  // namespace kubefront::request
