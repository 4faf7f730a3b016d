#pragma once

#include <string>
#include <vector>

#include "tls/handles.h"
#include "tls/pki.h"
#include "tls/policy.h"
#include "tls/sni.h"

namespace kubefront::tls {

// The settings of one side of TLS connections. Immutable, and shared between threads.
class Context {
 public:
  // Asks for a client certificate, and finishes the handshake with any or none, as the apiserver
  // does: ClientVerifier judges it afterwards. A client that offers kOfferPeer is shown `to_peers`.
  // Throws Error.
  static Context server(const KeyPair& serving, size_t max_chain_bytes,
                        std::vector<SniPair> by_name = {}, Policy policy = Policy::everything(),
                        const KeyPair* to_peers = nullptr);

  // Verifies the server as `server_name`, unless `anchors` is empty. `credential` may be null.
  // Throws Error.
  static Context client(const std::vector<CertificatePtr>& anchors, const std::string& server_name,
                        const KeyPair* credential, Policy policy = Policy::everything());

  SSL_CTX* handle() const { return handle_.get(); }
  bool is_client() const { return !server_name_.empty(); }
  const std::string& server_name() const { return server_name_; }

 private:
  Context(const SSL_METHOD* method, Policy policy);
  void present(const KeyPair& pair);
  void present_by_name(std::vector<SniPair> pairs);
  void present_to_peers(const KeyPair& pair);

  SslContextPtr handle_;
  std::string server_name_;
};

}  // namespace kubefront::tls
