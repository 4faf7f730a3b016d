#include "proxy/cluster/pods_listing.h"

namespace kubefront::cluster {

void PodsListing::note_backends(const upstream::BackendSet& set) {
  apiservers_.clear();
  for (const bool usable : {true, false}) {
    for (const upstream::BackendStatus& status : set.backends) {
      if (status.usable != usable || status.down) continue;
      apiservers_.push_back(status.backend->address().host_port());
    }
  }
}

void PodsListing::update(const config::Config& config, const Credentials& credentials,
                         bool is_ready, TimePoint now) {
  if (!config.pods) {
    if (publisher_) publisher_->withdraw(apiservers_);
    if (has_withdrawn(now)) publisher_.reset();
    return;
  }
  pods::Publisher::Goal goal{.kubeconfig = config.pods->kubeconfig,
                             .advertise = config.pods->advertise,
                             .pki = config.pki,
                             .server_name = config.backend_server_name,
                             .certificate = credentials.certificate,
                             .is_ready = is_ready};
  if (publisher_) return publisher_->update(std::move(goal), apiservers_);
  publisher_.emplace(instance_, std::move(goal), apiservers_);
}

}  // namespace kubefront::cluster
