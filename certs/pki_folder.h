#pragma once

#include <filesystem>
#include <vector>

#include "certs/folder_update.h"
#include "tls/pki.h"

// Writes the folder that tls::load_pki reads. Everything here throws Error.
namespace kubefront::certs {

// The proxy does not read these: they serve `inspect` and `accept`.
inline constexpr const char* kServerRequestFile = "server.csr";
inline constexpr const char* kFrontProxyRequestFile = "front-proxy-client.csr";

using Certificates = std::vector<tls::CertificatePtr>;

bool is_among(const Certificates& bundle, const tls::CertificatePtr& ca);

struct CertificateSet {
  Certificates cluster_cas;
  Certificates client_cas;       // if empty, the folder's own file follows ca.crt's changes
  Certificates front_proxy_cas;  // if empty, the folder's file stays as it is
  tls::KeyPair serving;
  tls::KeyPair front_proxy;
  std::vector<tls::KeyPair> witnesses;  // the folder keeps its own for the other client CAs
};

// Replaces the folder's set in such an order that it loads after every single step. A proxy may
// therefore read it, and the power may fail, at any moment.
void write_set(FolderUpdate& update, const CertificateSet& set);

// A whole set that is valid now.
CertificateSet read_set(const std::filesystem::path& folder);

// Whether write_set would change nothing.
bool holds_set(const std::filesystem::path& folder, const CertificateSet& set);

// Whether `incoming` has a witness for a client CA that `current` has none for.
bool adds_witness(const CertificateSet& current, const CertificateSet& incoming);

// Empty if there is no such file.
Certificates read_optional_certificates(const std::filesystem::path& path);

// kubeadm's folder has files of the same names, which belong to the apiserver.
void refuse_kubeadm_folder(const std::filesystem::path& folder);

void refuse_overwriting(const std::filesystem::path& folder);

// Unless one of `cas` has the key of a CA that the folder trusts.
void refuse_other_cluster(const std::filesystem::path& folder, const Certificates& cas);

// Unless `set` has every SAN that the folder serves now.
void refuse_losing_names(const std::filesystem::path& folder, const CertificateSet& set);

}  // namespace kubefront::certs
