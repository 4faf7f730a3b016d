#include "tls/peer.h"

#include <fmt/core.h>

#include "files/strings.h"
#include "tls/certificate.h"
#include "tls/chain.h"

namespace kubefront::tls {

std::string why_no_peer(const Pki& own, const std::vector<CertificatePtr>& presented,
                        int64_t time) {
  if (!own.front_proxy || presented.empty()) return "it has shown no front-proxy certificate";
  const X509* ours = own.front_proxy->chain.front().get();
  const X509* theirs = presented.front().get();
  if (X509_cmp(ours, theirs) == 0) return "";
  const std::optional<Chain> chain = find_chain(presented, own.front_proxy_cas, Usage::kClient);
  if (!chain) {
    return fmt::format("its certificate is not from a CA in our {}", kFrontProxyCaFile);
  }
  if (!chain->window.contains(time)) return "its front-proxy certificate is outside its dates";
  // Some clusters have one CA for everything, and there only the name makes a front proxy.
  if (common_name_of(theirs) != common_name_of(ours)) {
    return fmt::format("its front-proxy name is {}, and ours is {}",
                       files::quote(common_name_of(theirs)), files::quote(common_name_of(ours)));
  }
  return "";
}

}  // namespace kubefront::tls
