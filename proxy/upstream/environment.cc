#include "proxy/upstream/environment.h"

namespace kubefront::upstream {

BackendTls::BackendTls(const tls::Pki& pki, const std::string& server_name)
    : plain_(tls::Context::client(pki.cluster_cas, server_name, nullptr)) {
  if (pki.front_proxy) {
    front_proxy_ = tls::Context::client(pki.cluster_cas, server_name, &*pki.front_proxy);
  }
  if (pki.serving) {
    const tls::KeyPair throwaway = tls::make_throwaway_pair();
    throwaway_ = tls::Context::client(pki.cluster_cas, server_name, &throwaway);
  }
}

const tls::Context& BackendTls::context(Credential credential) const {
  if (credential == Credential::kFrontProxy && front_proxy_) return *front_proxy_;
  if (credential == Credential::kThrowaway && throwaway_) return *throwaway_;
  return plain_;
}

}  // namespace kubefront::upstream
