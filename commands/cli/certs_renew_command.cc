#include <fmt/core.h>

#include "certs/external_ca.h"
#include "commands/cli/certs_options.h"
#include "commands/cli/commands.h"
#include "tls/certificate.h"

namespace kubefront::cli {
namespace {

namespace fs = std::filesystem;

// kubeadm's defaults are no new names: the cluster may use another subnet or domain.
std::vector<std::string> added_sans(const Arguments& arguments, const certs::ClusterNames& names) {
  if (arguments.has("--kubeadm-config")) return certs::apiserver_sans(names);
  return certs::stated_sans(names);
}

int renew(const Arguments& arguments) {
  for (const char* option :
       {"--key-type", "--expires-within", "--kubeadm-pki", "--ca", "--ca-key", "--ca-bundle",
        "--front-proxy-ca", "--front-proxy-ca-key", "--client-ca"}) {
    if (arguments.has("--csr") && arguments.has(option)) {
      throw UsageError(fmt::format("{} does not go with --csr", option));
    }
  }
  const fs::path folder = arguments.value("--pki");
  const certs::KubeadmConfig config = read_names(arguments);
  const auto within = arguments.parse("--expires-within", certs::parse_lifetime);
  certs::refuse_kubeadm_folder(folder);
  certs::Order order = certs::order_of(folder);
  const std::string old_name = order.front_proxy_name;
  certs::add_unique(order.sans, added_sans(arguments, config.names));
  apply_signing_options(arguments, order);

  const certs::CaSource cas =
      arguments.has("--csr") ? certs::CaSource() : read_cas(arguments, config);
  certs::FolderUpdate update(folder);
  if (arguments.has("--csr")) {
    certs::request_renewal(update, order);
    print_requests(folder);
  } else {
    const int64_t start = tls::unix_now();
    const certs::CertificateSet set = certs::issue_set(order, cas);
    if (!arguments.has("--force")) certs::refuse_other_cluster(folder, set.cluster_cas);
    if (within && !certs::is_due(folder, set, *within)) {
      fmt::print("{} needs no renewal yet\n", folder.string());
      return kExitSuccess;
    }
    certs::write_set(update, set);
    print_set(folder, set);
    warn_if_cut_short(set, order, start);
  }
  if (order.front_proxy_name != old_name) print_front_proxy_advice(order.front_proxy_name, cas);
  return kExitSuccess;
}

}  // namespace

Command certs_renew_command() {
  return {
      .name = "certs renew",
      .summary = "Reissue the certificates in place",
      .description =
          "Keeps the SANs, the key type and the front-proxy name, adds any names given, and\n"
          "copies the current CA certificates. A running proxy picks the result up by\n"
          "itself. A failure at any point leaves a working set.",
      .examples = {"kubefront certs renew --pki /etc/kubefront/pki",
                   "kubefront certs renew --pki ./pki --san api2.example.com"},
      .options = join_options({{{.name = "--pki",
                                 .value_name = "DIR",
                                 .help = "The folder to renew",
                                 .required = true}},
                               name_options(),
                               ca_options(),
                               signing_options(),
                               {csr_option(),
                                {"--expires-within", "DURATION",
                                 "Only if it expires within this time, or a name or CA changed"},
                                {"--force", "", "Accept a CA that the folder does not know"}}}),
      .run = renew,
  };
}

}  // namespace kubefront::cli
