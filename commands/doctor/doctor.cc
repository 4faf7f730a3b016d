#include "commands/doctor/doctor.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "commands/doctor/checks.h"
#include "proxy/client/lookup.h"

namespace kubefront::doctor {
namespace {

std::vector<Backend> resolve_backends(const config::Config& config, Findings& findings) {
  std::vector<Backend> backends;
  for (const files::HostPort& entry : config.backends) {
    const client::Lookup lookup = client::look_up(entry.host);
    if (lookup.addresses.empty()) {
      Reporter(findings, entry.to_string())
          .fail("resolve", "its name does not resolve: " + lookup.problem,
                "correct the name in `backends`, or add it to DNS or /etc/hosts");
    }
    for (const std::string& ip : lookup.addresses) {
      const files::HostPort address{ip, entry.port};
      if (std::ranges::count(backends, address, &Backend::address) != 0) continue;
      const std::string suffix = entry.is_ip() ? "" : fmt::format(" ({})", ip);
      backends.push_back({.label = entry.to_string() + suffix, .address = address});
    }
  }
  return backends;
}

// A kubeconfig that goes straight to an apiserver says nothing about the endpoint.
std::optional<files::HostPort> endpoint_of(const client::Server& kubeconfig,
                                           const std::vector<Backend>& backends) {
  for (const std::string& ip : client::look_up(kubeconfig.address.host).addresses) {
    const files::HostPort address{ip, kubeconfig.address.port};
    if (std::ranges::count(backends, address, &Backend::address) != 0) return std::nullopt;
  }
  return kubeconfig.address;
}

void check_backends(const Setup& setup, std::vector<Backend>& backends, Findings& findings) {
  std::vector<std::future<void>> running;
  running.reserve(backends.size());
  for (Backend& backend : backends) {
    running.push_back(
        std::async(std::launch::async, [&setup, &backend] { check_backend(setup, backend); }));
  }
  for (std::future<void>& each : running) each.get();
  for (const Backend& backend : backends) {
    findings.insert(findings.end(), backend.findings.begin(), backend.findings.end());
  }
}

}  // namespace

Findings diagnose(const config::Config& config, const std::optional<client::Server>& kubeconfig,
                  bool has_clients) {
  Findings findings;
  std::vector<Backend> backends = resolve_backends(config, findings);
  if (config.backends.empty()) {
    Reporter(findings, "backends")
        .fail("resolve", "there is none", "list an apiserver in `backends`");
  }
  Setup setup{config, kubeconfig};
  if (!config.endpoint && kubeconfig) setup.config.endpoint = endpoint_of(*kubeconfig, backends);
  check_pki(setup, findings);

  check_backends(setup, backends, findings);
  const size_t listed = backends.size();
  std::erase_if(backends, [](const Backend& backend) { return !backend.answers; });
  check_versions(backends, findings);
  check_one_cluster(setup, backends, findings);
  check_all_are_listed(setup, backends, listed, findings);
  if (setup.terminates() && setup.pki) {
    setup.cas = check_client_cas(setup, backends, findings);
    check_tls_policy(setup, backends, findings);
  } else if (setup.terminates()) {
    Reporter(findings, "client CAs and TLS")
        .not_checked("client_ca", "the pki folder cannot be used", "mend it first");
  }
  check_discovery(setup, backends, findings);
  check_router(setup, findings);
  check_endpoint(setup, has_clients, findings);
  if (!backends.empty()) {
    check_pods_key(setup, backends.front().address, findings);
  } else if (config.pods) {
    Reporter(findings, "pods.kubeconfig")
        .not_checked("pods_credentials", "no backend answers", "mend one");
  }
  if (kubeconfig) {
    check_records(setup, backends, findings);
  } else {
    Reporter(findings, "the cluster's records")
        .not_checked("kubeconfig", "they need an administrator's kubeconfig",
                     "pass --kubeconfig /etc/kubernetes/admin.conf");
  }
  return findings;
}

}  // namespace kubefront::doctor
