#pragma once

#include "proxy/request/client_credentials.h"

namespace kubefront::request {

// Who sent one request.
class Caller {
 public:
  Caller(ClientCredentials& client, const http::Head& request);

  Certificate certificate() const { return certificate_; }
  // The certificate's user, or a placeholder such as "(token)".
  std::string_view name() const;
  std::string_view ip() const { return client_.ip(); }
  // Whether the apiserver is known to accept the credential as some user's.
  bool is_authenticated() const;
  // Who pays for this request.
  ClientId id() const;
  // False once the clock or a reload has changed what its certificate is worth.
  bool is_unchanged() const { return client_.certificate() == certificate_; }

  // Removes the fields that only we may set, and returns ours. Call it each time that the request
  // is sent, since a reload may rename them.
  const http::Head& replace_identity_fields(http::Head& request) const;
  size_t identity_bytes() const { return client_.identity_fields(certificate_).bytes(); }
  // Learns from the apiserver's answer.
  void note_status(int status) const;

 private:
  ClientCredentials& client_;
  Certificate certificate_;
  bool has_authorization_ = false;
  std::optional<tls::Sha256> token_;
};

}  // namespace kubefront::request
