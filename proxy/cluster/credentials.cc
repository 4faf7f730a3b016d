#include "proxy/cluster/credentials.h"

namespace kubefront::cluster {

Credentials::Credentials(const config::Config& config, PkiFolderPtr files,
                         const trust::Accepted& accepted, const Credentials* previous)
    : folder(std::move(files)), backend_server_name(config.backend_server_name) {
  pki = pki_of(folder);
  backend_tls = previous != nullptr && previous->folder == folder &&
                        previous->backend_server_name == backend_server_name
                    ? previous->backend_tls
                    : std::make_shared<upstream::BackendTls>(*pki, backend_server_name);
  if (!pki->serving) return;

  certificate = tls::share(pki->serving->chain.front().get());
  std::vector<tls::SniPair> by_name;
  by_name.reserve(folder->sni.size());
  for (const tls::SniPair& each : folder->sni)
    by_name.push_back({each.name, tls::share(each.pair)});
  policy = trust::serving_policy(config.tls, accepted.tls);
  serving =
      tls::Context::server(*pki->serving, config.limits.certificate_chain_bytes, std::move(by_name),
                           policy, pki->front_proxy ? &*pki->front_proxy : nullptr);

  std::vector<tls::CertificatePtr> anchors = tls::share(pki->client_cas);
  std::erase_if(anchors, [&](const tls::CertificatePtr& ca) {
    return accepted.cas.standing_of(ca) == trust::Standing::kDropped;
  });
  verifier = std::make_shared<tls::ClientVerifier>(anchors);

  if (previous == nullptr) return;
  if (previous->policy == policy) policy_since = previous->policy_since;
  if (previous->verifier->has_same_anchors(*verifier)) verifier = previous->verifier;
}

}  // namespace kubefront::cluster
