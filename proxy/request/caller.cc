#include "proxy/request/caller.h"

namespace kubefront::request {

Caller::Caller(ClientCredentials& client, const http::Head& request)
    : client_(client), certificate_(client.certificate()) {
  if (certificate_ == Certificate::kNone) token_ = client.token_of(request);
  has_authorization_ = token_ || !request.get(http::Name::kAuthorization).empty();
}

std::string_view Caller::name() const {
  if (certificate_ == Certificate::kValid) return client_.user();
  if (has_authorization_) return "(token)";
  return certificate_ == Certificate::kNone ? "(anonymous)" : "(invalid certificate)";
}

bool Caller::is_authenticated() const {
  if (certificate_ == Certificate::kValid) return !client_.is_anonymous_user();
  return token_ && client_.authenticator().accepted_tokens().contains(*token_);
}

ClientId Caller::id() const {
  if (!is_authenticated()) return kUnproven;
  return token_ ? client_id_of(*token_) : client_.id();
}

const http::Head& Caller::replace_identity_fields(http::Head& request) const {
  request.remove_if([&](const http::Field& field) {
    // Beside a valid certificate the apiserver ignores a token, so it need not travel.
    if (field.known == http::Name::kAuthorization) return certificate_ == Certificate::kValid;
    return client_.authenticator().is_reserved(field.name);
  });
  return client_.identity_fields(certificate_);
}

void Caller::note_status(int status) const {
  TokenCache& accepted = client_.authenticator().accepted_tokens();
  if (token_ && status / 100 == 2) {
    accepted.insert(*token_);
    client_.note_accepted(*token_);
  }
  if (status != 401) return;
  if (token_) accepted.erase(*token_);
  if (certificate_ == Certificate::kInvalid) client_.reconnect_if_once_trusted();
}

}  // namespace kubefront::request
