#include "proxy/request/caller.h"

#include "proxy/kube/replies.h"

namespace kubefront::request {

Caller::Caller(ClientCredentials& client, const http::Head& request)
    : client_(client), certificate_(client.certificate()) {
  if (certificate_ != Certificate::kValid) principal_ = client.token_of(request);
  if (!principal_) principal_ = client.principal(certificate_);
}

bool Caller::is_authenticated() const {
  if (certificate_ == Certificate::kValid) return !client_.is_anonymous_user();
  return principal_->is_accepted_token();
}

const http::Head& Caller::replace_identity_fields(http::Head& request) const {
  request.remove_if([&](const http::Field& field) {
    // Beside a valid certificate the apiserver ignores a token, so it need not travel.
    if (field.known == http::Name::kAuthorization) return certificate_ == Certificate::kValid;
    return client_.authenticator().is_reserved(field.name);
  });
  return client_.identity_fields(certificate_);
}

void Caller::note_response(const http::Head& response) {
  if (response.status == 401 && certificate_ == Certificate::kInvalid) {
    client_.reconnect_if_once_trusted();
  }
  if (!principal_->is_readable_token()) return;
  if (response.status == 401) {
    principal_ = client_.forget(principal_);
  } else if (kube::follows_authentication(response.status, response.get(http::Name::kRetryAfter))) {
    client_.authenticator().tokens().note_accepted(*principal_);
    client_.note_accepted(principal_);
  }
}

}  // namespace kubefront::request
