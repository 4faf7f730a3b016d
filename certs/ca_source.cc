#include "certs/ca_source.h"

#include <fmt/core.h>

#include "certs/embedded_cas.h"
#include "certs/sans.h"
#include "files/error.h"
#include "files/text_file.h"
#include "files/values.h"
#include "tls/certificate.h"
#include "tls/pem.h"

namespace kubefront::certs {
namespace {

// kubeadm puts the Service's IP first among the addresses of an apiserver's certificate.
void read_service_names(const std::filesystem::path& apiserver_crt, CaSource& source) {
  const Certificates chain = read_optional_certificates(apiserver_crt);
  if (chain.empty()) return;
  X509* leaf = chain.front().get();
  const bool has_usual_address = tls::names_host(leaf, kDefaultServiceAddress);
  const bool has_usual_domain =
      tls::names_host(leaf, std::string(kServiceNamePrefix) + kDefaultDnsDomain);
  for (const std::string& san : tls::sans_of(leaf)) {
    if (!has_usual_address && source.service_address.empty() && files::parse_ip(san)) {
      source.service_address = parse_address(san);
    }
    if (!has_usual_domain && source.dns_domain.empty() && san.starts_with(kServiceNamePrefix)) {
      source.dns_domain = parse_name(san.substr(kServiceNamePrefix.size()));
    }
  }
}

}  // namespace

std::string PemSource::read() const {
  return embedded ? *embedded : files::read_text(origin);
}

CaFiles CaFiles::of(const std::filesystem::path& certificate) {
  return {PemSource::file(certificate),
          PemSource::file(std::filesystem::path(certificate).replace_extension(".key"))};
}

Certificates CaFiles::read_bundle() const {
  if (certificate.is_present())
    return tls::parse_certificates(certificate.read(), certificate.origin);
  // To create a CA helps only where there is nothing that could be another installer's.
  const std::filesystem::path folder = std::filesystem::path(certificate.origin).parent_path();
  std::error_code absent;
  const bool is_new = !certificate.embedded && (is_empty(folder, absent) || absent);
  throw Error(fmt::format(
      "{} does not exist: name the cluster's certificate folder with --kubeadm-pki, or each CA "
      "with "
      "--ca and --front-proxy-ca{}",
      certificate.origin,
      is_new ? ". If there is no cluster yet, use `kubefront certs issue --create-ca`" : ""));
}

bool CaFiles::has_key() const {
  return key.is_present() || tls::holds_key(certificate.read());
}

Certificates CaSource::read_cluster_cas() const {
  Certificates cas = cluster.read_bundle();
  if (!bundle) return cas;
  for (tls::CertificatePtr& ca : tls::parse_certificates(bundle->read(), bundle->origin)) {
    if (!is_among(cas, ca)) cas.push_back(std::move(ca));
  }
  return cas;
}

Certificates CaSource::read_client_cas() const {
  if (!client) return {};
  return tls::parse_certificates(client->certificate.read(), client->certificate.origin);
}

CaSource find_cas(const std::filesystem::path& path) {
  if (std::error_code ignored; exists(path, ignored) && !is_directory(path, ignored)) {
    return read_embedded_cas(path);
  }
  const auto has = [&](const char* name) { return tls::is_present(path / name); };
  // kubeadm and k0s.
  CaSource source{CaFiles::of(path / tls::kCaFile), CaFiles::of(path / tls::kFrontProxyCaFile)};
  if (!has(tls::kCaFile) && has("server-ca.crt")) {  // k3s and RKE2
    source = {.cluster = CaFiles::of(path / "server-ca.crt"),
              .front_proxy = CaFiles::of(path / "request-header-ca.crt"),
              .front_proxy_name = "system:auth-proxy",
              .service_address = "10.43.0.1"};
  } else if (!has(tls::kFrontProxyCaFile) && has("aggregator-ca.crt")) {  // a Talos node
    source.front_proxy = CaFiles::of(path / "aggregator-ca.crt");
  } else {
    try {
      read_service_names(path / "apiserver.crt", source);
    } catch (const Error&) {
      // It is not ours, and must not stop a renewal. `doctor` checks the names against the cluster.
    }
  }
  if (has(tls::kClientCaFile)) source.client = CaFiles::of(path / tls::kClientCaFile);
  if (has(kCaBundleFile)) source.bundle = PemSource::file(path / kCaBundleFile);
  return source;
}

}  // namespace kubefront::certs
