#pragma once

#include <filesystem>
#include <vector>

#include "certs/issue.h"
#include "certs/kubeadm_config.h"
#include "commands/cli/command.h"

// What the `certs` commands share.
namespace kubefront::cli {

// --kubeadm-config, and the flags that add names to it.
std::vector<Option> name_options();
certs::KubeadmConfig read_names(const Arguments& arguments);

// What the operator has not stated comes from the cluster's own files.
std::vector<std::string> complete_sans(certs::ClusterNames names, const certs::CaSource& cas);

// --kubeadm-pki, and the flags that name single CAs in its place.
std::vector<Option> ca_options();
certs::CaSource read_cas(const Arguments& arguments, const certs::KubeadmConfig& config);

// How certificates are signed: --key-type, --lifetime, --front-proxy-name.
std::vector<Option> signing_options();
Option csr_option();
void apply_signing_options(const Arguments& arguments, certs::Order& order);
std::filesystem::path kubeadm_pki_of(const Arguments& arguments,
                                     const certs::KubeadmConfig& config);

void print_set(const std::filesystem::path& folder, const certs::CertificateSet& set);
void print_requests(const std::filesystem::path& folder);
void print_front_proxy_advice(const std::string& name, const certs::CaSource& cas);
void warn_if_cut_short(const certs::CertificateSet& set, const certs::Order& order, int64_t start);

}  // namespace kubefront::cli
