#include <fmt/core.h>

#include "certs/authority.h"
#include "certs/expiry.h"
#include "certs/external_ca.h"
#include "commands/cli/certs_options.h"
#include "commands/cli/commands.h"
#include "tls/certificate.h"

namespace kubefront::cli {
namespace {

namespace fs = std::filesystem;

// Judged before anything is created, so that a refusal leaves no new CA behind.
void check_destination(const fs::path& out, const fs::path& kubeadm_pki, bool force) {
  std::error_code ignored;
  const auto real = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path), ignored) / "";
  };
  if (real(out) == real(kubeadm_pki) && !ignored) {
    throw Error("--out is kubeadm's folder; give kubefront a folder of its own");
  }
  certs::refuse_kubeadm_folder(out);
  if (!force) certs::refuse_overwriting(out);
}

void create_cas(const fs::path& kubeadm_pki, const std::string& key_type) {
  const std::vector<fs::path> created = certs::create_authorities(kubeadm_pki, key_type);
  for (const fs::path& file : created) fmt::print("Created {} and its key\n", file.string());
  if (created.empty()) return;
  fmt::print("`kubeadm init` adopts these CAs from /etc/kubernetes/pki on the first node.\n");
}

// With --if-needed: true if the folder can stay as it is. Guards it as `certs renew` would.
bool fits_already(const Arguments& arguments, const fs::path& out, const certs::Order& order,
                  const certs::CertificateSet& set) {
  if (!arguments.has("--if-needed")) return false;
  if (!certs::is_due(out, set, std::min(certs::kExpiryWarning, order.lifetime / 3))) return true;
  if (!arguments.has("--force")) {
    certs::refuse_other_cluster(out, set.cluster_cas);
    certs::refuse_losing_names(out, set);
  }
  return false;
}

// A folder that is to be kept may name kubeadm's defaults in place of the cluster's own, and keeps
// those too.
std::vector<std::string> sans_for(const certs::ClusterNames& names, const certs::CaSource& cas,
                                  const fs::path& kept) {
  std::vector<std::string> defaults = certs::apiserver_sans(names);
  std::vector<std::string> sans = complete_sans(names, cas);
  if (kept.empty() || sans == defaults) return sans;
  const certs::Certificates old =
      certs::read_optional_certificates(kept / tls::kServerCertificateFile);
  std::erase_if(defaults, [&](const std::string& san) {
    return old.empty() || !tls::names_host(old.front().get(), san);
  });
  certs::add_unique(sans, defaults);
  return sans;
}

int issue(const Arguments& arguments) {
  for (const auto& [one, other] : {std::pair{"--create-ca", "--csr"},
                                   {"--if-needed", "--csr"},
                                   {"--create-ca", "--ca"},
                                   {"--create-ca", "--front-proxy-ca"}}) {
    if (arguments.has(one) && arguments.has(other))
      throw UsageError(fmt::format("{} and {} exclude each other", one, other));
  }
  certs::KubeadmConfig config = read_names(arguments);
  if (config.names.endpoints.empty() && !arguments.has("--san")) {
    throw UsageError(arguments.has("--kubeadm-config")
                         ? "the file sets no controlPlaneEndpoint; add --endpoint HOST:PORT"
                         : "--endpoint is required: the HOST:PORT that clients will dial");
  }
  const certs::CaSource cas = read_cas(arguments, config);
  const fs::path out = arguments.value("--out");
  certs::Order order{sans_for(config.names, cas, arguments.has("--if-needed") ? out : fs::path()),
                     cas.front_proxy_name};
  apply_signing_options(arguments, order);
  const fs::path kubeadm_pki = kubeadm_pki_of(arguments, config);
  check_destination(out, kubeadm_pki, arguments.has("--force") || arguments.has("--if-needed"));

  if (arguments.has("--csr")) {
    certs::FolderUpdate update(out);
    certs::request_new_set(update, order, cas);
    print_requests(out);
  } else {
    if (arguments.has("--create-ca")) create_cas(kubeadm_pki, order.key_type);
    const int64_t start = tls::unix_now();
    const certs::CertificateSet set = certs::issue_set(order, cas);
    certs::FolderUpdate update(out);
    if (fits_already(arguments, out, order, set)) {
      fmt::print("{} is unchanged\n", out.string());
      return kExitSuccess;
    }
    certs::write_set(update, set);
    print_set(out, set);
    warn_if_cut_short(set, order, start);
  }
  print_front_proxy_advice(order.front_proxy_name, cas);
  return kExitSuccess;
}

}  // namespace

Command certs_issue_command() {
  return {
      .name = "certs issue",
      .summary = "Write the certificates that the proxy host needs",
      .description =
          "Signs a serving certificate and a front-proxy client certificate with the\n"
          "cluster's CAs, as kubeadm, k3s, RKE2, k0s, Talos or Cluster API keeps them. The\n"
          "folder gets no CA key. By default the keys are ECDSA, and the front-proxy name is\n"
          "the one that those apiservers accept as they are.",
      .examples = {"kubefront certs issue --kubeadm-pki /etc/kubernetes/pki --endpoint "
                   "api.example.com:6443 --out ./pki",
                   "kubefront certs issue --kubeadm-config kubeadm.yaml --create-ca --out ./pki"},
      .options = join_options(
          {{{.name = "--out",
             .value_name = "DIR",
             .help = "The folder to write",
             .required = true}},
           name_options(),
           ca_options(),
           signing_options(),
           {csr_option(),
            {"--create-ca", "", "Make the CAs that are missing, for a cluster yet to come"},
            {"--if-needed", "", "Keep a set that fits, and replace one that does not"},
            {"--force", "", "Replace certificates in the folder; never a CA"}}}),
      .run = issue,
  };
}

}  // namespace kubefront::cli
