#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "certs/pki_folder.h"

namespace kubefront::certs {

// The name that kubeadm's apiservers accept with no flag changed.
inline constexpr const char* kStockFrontProxyName = "front-proxy-client";

// Beside the CAs, while one of them is being rotated.
inline constexpr const char* kCaBundleFile = "ca-bundle.crt";

// PEM text in a file of its own, or within another. A file is read only when it is needed.
struct PemSource {
  static PemSource file(const std::filesystem::path& path) { return {path.string()}; }

  bool is_present() const { return embedded ? !embedded->empty() : tls::is_present(origin); }
  std::string read() const;

  std::string origin;
  std::optional<std::string> embedded;
};

struct CaFiles {
  // NAME.crt, with NAME.key beside it.
  static CaFiles of(const std::filesystem::path& certificate);

  Certificates read_bundle() const;
  bool has_key() const;

  PemSource certificate;
  PemSource key;
};

// A cluster's CAs as its installer keeps them, and what that installer's apiservers expect.
struct CaSource {
  // The signer's file, and the bundle's CAs that it lacks.
  Certificates read_cluster_cas() const;
  // Empty unless another CA than the cluster's signs the clients' certificates.
  Certificates read_client_cas() const;

  CaFiles cluster;
  CaFiles front_proxy;
  // In a rotation: every CA that the cluster trusts. kubeadm's ca.crt can hold only the signer.
  std::optional<PemSource> bundle;
  std::optional<CaFiles> client;  // its key may be absent
  std::string front_proxy_name = kStockFrontProxyName;
  // Each is empty for kubeadm's default.
  std::string service_address;
  std::string dns_domain;
};

// `path` is an installer's folder, or a YAML file with the CAs in it. Throws Error.
CaSource find_cas(const std::filesystem::path& path);

}  // namespace kubefront::certs
