#pragma once

#include <memory>
#include <optional>
#include <stop_token>

#include "proxy/client/http.h"
#include "proxy/config/config.h"
#include "proxy/trust/client_cas.h"

namespace kubefront::trust {

enum class Login : uint8_t {
  kUnknown,  // no answer, or one that says nothing of it
  kRefused,  // by the apiserver, or we refuse the apiserver's certificate
  kAccepted,
};

// Asks one apiserver what it accepts. Every call blocks. Trouble is never taken for a refusal: it
// gives no result at all.
class Survey {
 public:
  // `pki` is a whole set.
  Survey(const config::Config& config, std::shared_ptr<const tls::Pki> pki,
         const files::HostPort& apiserver, std::stop_token stop = {});

  // With our front-proxy certificate.
  Login log_in() const;
  std::optional<CaVerdict> client_cas() const;
  // It takes a handshake for each cipher suite and curve, and the apiserver logs each refusal.
  std::optional<tls::Policy> tls_policy() const;

 private:
  client::Reply ask_as(const tls::KeyPair& certificate) const;

  std::shared_ptr<const tls::Pki> pki_;
  client::Server server_;
  client::Request request_;
  std::string user_header_;
  std::stop_token stop_;
};

// Those members of `candidates` with which a handshake succeeds. Nothing if one is in doubt.
std::optional<tls::Policy> try_handshakes(client::Server server, tls::Policy candidates,
                                          const std::stop_token& stop = {});

// What we may accept of clients without being laxer than apiservers that accept `found`.
tls::Policy policy_to_follow(tls::Policy found);

// What clients may use. If the keys leave no curve, say, that the apiservers accept, the keys win.
tls::Policy serving_policy(const config::Tls& keys, tls::Policy apiservers);

}  // namespace kubefront::trust
