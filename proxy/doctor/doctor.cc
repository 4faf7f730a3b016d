#include "proxy/doctor/doctor.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "proxy/client/describe.h"
#include "proxy/client/lookup.h"
#include "proxy/doctor/checks.h"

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

void check_endpoint(const Setup& setup, Findings& findings) {
  if (!setup.config.endpoint) {
    Reporter(findings, "endpoint")
        .warn("endpoint", "not known, so nothing is checked against it",
              "set `endpoint` in the configuration, or pass --endpoint HOST:PORT");
    return;
  }
  client::Server server = setup.anonymously(*setup.config.endpoint);
  server.name.clear();
  const client::Reply reply = client::send(server, {.path = "/version"});
  const Reporter reporter(findings, server.address.to_string());
  if (reply.answered()) {
    reporter.ok("endpoint", "the endpoint answers");
  } else if (reply.failure == client::Failure::kUntrusted ||
             reply.failure == client::Failure::kWrongName) {
    reporter.fail(
        "endpoint", "clients refuse the endpoint's certificate: " + reply.problem,
        "see what serves there with `kubefront certs inspect " + server.address.to_string() + "`");
  } else {
    // Only a warning: doctor is also run before kubefront starts.
    reporter.warn(
        "endpoint", "the endpoint does not answer from here: " + reply.problem,
        "start kubefront, and check the DNS record, firewall or balancer that leads to it");
  }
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

Findings diagnose(const config::Config& config, const std::optional<client::Server>& kubeconfig) {
  Findings findings;
  std::vector<Backend> backends = resolve_backends(config, findings);
  if (config.backends.empty()) {
    Reporter(findings, "backends")
        .fail("resolve", "there is none", "list an apiserver in `backends`");
  }
  Setup setup{config, kubeconfig};
  if (!config.endpoint && kubeconfig) setup.config.endpoint = endpoint_of(*kubeconfig, backends);
  setup.pki = check_pki(setup.config, findings);

  check_backends(setup, backends, findings);
  std::erase_if(backends, [](const Backend& backend) { return !backend.answers; });
  check_versions(backends, findings);
  check_one_cluster(setup, backends, findings);
  check_endpoint(setup, findings);
  if (kubeconfig) check_records(setup, backends, findings);
  return findings;
}

}  // namespace kubefront::doctor
