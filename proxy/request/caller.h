#pragma once

#include "proxy/request/client_credentials.h"

namespace kubefront::request {

// Who sent one request.
class Caller {
 public:
  Caller(ClientCredentials& client, const http::Head& request);

  Certificate certificate() const { return certificate_; }
  // Null if the connection has none.
  const PresentedCertificate* presented() const { return client_.presented(); }
  const PrincipalPtr& principal() const { return principal_; }
  std::string_view ip() const { return client_.ip(); }
  // Whether the apiserver is known to accept the credential as some user's.
  bool is_authenticated() const;
  // Whether a success would show that.
  bool awaits_proof() const {
    return certificate_ == Certificate::kNone && principal_->is_readable_token() &&
           !principal_->is_accepted_token();
  }
  // Who pays for this request. A stranger's changes once, when its token is accepted.
  Payer payer() const {
    return is_authenticated() ? principal_->payer() : Payer::stranger_at(ip());
  }
  // False once the clock or a reload has changed what its certificate is worth.
  bool is_unchanged() const { return client_.certificate() == certificate_; }

  bool has_lost_its_ca() const {
    return certificate_ == Certificate::kValid && client_.has_lost_its_ca();
  }

  // Removes the fields that only we may set, and returns ours. Call it each time that the request
  // is sent, since a reload may rename them.
  const http::Head& replace_identity_fields(http::Head& request) const;
  const http::Head& identity_fields() const { return client_.identity_fields(certificate_); }
  // Learns from the apiserver's answer.
  void note_response(const http::Head& response);

 private:
  ClientCredentials& client_;
  PrincipalPtr principal_;
  Certificate certificate_;
};

}  // namespace kubefront::request
