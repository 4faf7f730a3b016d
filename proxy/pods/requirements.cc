#include "proxy/pods/requirements.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "proxy/request/bearer_token.h"
#include "tls/certificate.h"

namespace kubefront::pods {

int64_t expiry_of(const client::Credentials& credentials) {
  if (!credentials.certificate) return request::claim_of(credentials.token).expiry;
  return tls::window_of(credentials.certificate->chain.front().get()).not_after;
}

std::vector<std::string> missing_names(X509* certificate, const std::string& service_ip,
                                       const std::string& dns_domain) {
  std::vector<std::string> names{service_ip, "kubernetes", "kubernetes.default",
                                 "kubernetes.default.svc"};
  if (!dns_domain.empty()) names.push_back("kubernetes.default.svc." + dns_domain);
  std::erase_if(names, [&](const std::string& name) { return tls::names_host(certificate, name); });
  return names;
}

std::string explain_missing(const std::vector<std::string>& names) {
  return fmt::format(
      "its certificate does not name {}, which pods dial; run `kubefront init --san {}` on a "
      "control-plane node",
      fmt::join(names, ", "), fmt::join(names, ","));
}

std::string family_problem(const files::HostPort& advertise, const std::string& service_ip) {
  const auto family = [](const std::string& ip) { return ip.find(':') == ip.npos ? 4 : 6; };
  if (family(advertise.host) == family(service_ip)) return "";
  return fmt::format("the Service's IP is {}, so pods.advertise must be an IPv{} address",
                     service_ip, family(service_ip));
}

}  // namespace kubefront::pods
