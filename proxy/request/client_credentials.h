#pragma once

#include <functional>

#include "proxy/base/callback.h"
#include "proxy/http/head.h"
#include "proxy/request/authenticator.h"
#include "proxy/request/presented_certificate.h"

namespace kubefront::request {

enum class Certificate : uint8_t { kNone, kValid, kInvalid };

// The credentials of one client connection, checked once for all of its requests.
class ClientCredentials {
 public:
  using ChainSource = std::function<std::vector<tls::CertificatePtr>()>;

  // `ask_to_reconnect` makes the client shake hands again, after its open requests.
  ClientCredentials(Authenticator& authenticator, ChainSource chain, std::string_view ip,
                    Callback ask_to_reconnect);

  // As of now: the clock or a reload can change the answer on an open connection.
  Certificate certificate();
  // Its certificate was valid, and we no longer trust the CA. It is cheap while we do.
  bool has_lost_its_ca();
  // Null if it showed none.
  const PresentedCertificate* presented() const { return presented_.get(); }
  // For a request with no token.
  const PrincipalPtr& principal(Certificate certificate);

  // Null if the request has no token.
  PrincipalPtr token_of(const http::Head& request);
  // After a 401. Returns what the token stands for from now on.
  PrincipalPtr forget(const PrincipalPtr& token);

  // The fields that tell the apiserver who has sent a request with such a certificate.
  const http::Head& identity_fields(Certificate certificate);
  // A kubelet has most likely renewed its certificate, and presents it only in a new handshake.
  void reconnect_if_once_trusted() const {
    if (user_) ask_to_reconnect_();
  }

  // Who pays for the connection: its certificate's user, or the last token that was accepted on it.
  Payer payer() const;
  void note_accepted(const PrincipalPtr& token) {
    if (paying_ != token) paying_ = token;
  }

  Authenticator& authenticator() const { return authenticator_; }
  std::string_view ip() const { return address_field_.get(http::Name::kOther); }
  // The apiserver treats it as anonymous, although its certificate is valid.
  bool is_anonymous_user() const { return anonymous_user_; }

 private:
  struct LastToken {
    std::string authorization;
    PrincipalPtr principal;
  };

  void verify();
  void trust(const tls::Identity& identity);
  PrincipalPtr without_name(const PrincipalPtr& token);

  Authenticator& authenticator_;
  ChainSource chain_;
  Callback ask_to_reconnect_;
  http::Head address_field_;
  http::Head identity_fields_;  // with the address; empty unless the certificate was once trusted
  std::unique_ptr<PresentedCertificate> presented_;
  UserPtr user_;
  PrincipalPtr principal_;
  std::unique_ptr<LastToken> last_token_;  // most clients repeat one, and comparing beats hashing
  PrincipalPtr paying_;
  uint64_t anchor_ = 0;  // of the last chain that was trusted
  uint32_t generation_ = 0;
  bool anonymous_user_ = false;
};

}  // namespace kubefront::request
