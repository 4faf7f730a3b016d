#include "commands/cli/certs_options.h"

#include <fmt/format.h>

#include "certs/expiry.h"
#include "files/strings.h"
#include "files/text_file.h"

namespace kubefront::cli {
namespace {

using NameParser = std::string (*)(std::string_view);

void add_names(const Arguments& arguments, const std::string& option, NameParser parser,
               std::vector<std::string>& into) {
  for (const std::string& value : arguments.values(option)) {
    try {
      for (const std::string& item : files::split_list(value, ",")) into.push_back(parser(item));
    } catch (const Error& error) {
      throw Error(option + ": " + error.what());
    }
  }
}

std::string dates_of(const tls::KeyPair& pair) {
  return certs::describe_dates(tls::window_of(pair.chain.front().get()), tls::unix_now());
}

}  // namespace

std::vector<Option> name_options() {
  return {
      {"--kubeadm-config", "FILE", "A kubeadm configuration or its ConfigMap; - for stdin"},
      {.name = "--endpoint",
       .value_name = "HOST:PORT",
       .help = "The address that clients dial",
       .repeatable = true},
      {.name = "--san",
       .value_name = "NAME",
       .help = "A further DNS name, wildcard or IP address",
       .repeatable = true},
      {.name = "--node-name",
       .value_name = "NAME",
       .help = "A control-plane node's name",
       .repeatable = true},
      {.name = "--advertise-address",
       .value_name = "IP",
       .help = "A control-plane node's address",
       .repeatable = true},
      {"--service-cidr", "CIDR",
       "The service subnet (default: 10.96.0.0/12, or for a first set as in apiserver.crt)"},
      {"--dns-domain", "NAME",
       "The DNS domain (default: cluster.local, or for a first set as in apiserver.crt)"},
  };
}

certs::KubeadmConfig read_names(const Arguments& arguments) {
  certs::KubeadmConfig config;
  if (arguments.has("--kubeadm-config")) {
    std::string file = arguments.value("--kubeadm-config");
    if (file == "-") file = "/dev/stdin";
    config = certs::parse_kubeadm_config(files::read_bytes(file), file);
    for (const std::string& warning : config.warnings) warn(warning);
  }
  certs::ClusterNames& names = config.names;
  add_names(arguments, "--endpoint", certs::parse_endpoint, names.endpoints);
  add_names(arguments, "--san", certs::parse_san, names.extra);
  add_names(arguments, "--node-name", certs::parse_name, names.node_names);
  add_names(arguments, "--advertise-address", certs::parse_address, names.advertise_addresses);
  add_names(arguments, "--dns-domain", certs::parse_name, names.dns_domains);
  if (const auto address = arguments.parse("--service-cidr", certs::first_service_address)) {
    names.service_addresses.push_back(*address);
  }
  return config;
}

std::vector<std::string> complete_sans(certs::ClusterNames names, const certs::CaSource& cas) {
  if (names.service_addresses.empty() && !cas.service_address.empty()) {
    names.service_addresses = {cas.service_address};
  }
  if (names.dns_domains.empty() && !cas.dns_domain.empty()) names.dns_domains = {cas.dns_domain};
  return certs::apiserver_sans(names);
}

std::vector<Option> ca_options() {
  return {
      {"--kubeadm-pki", "DIR",
       "The CAs' folder or YAML file (default certificatesDir, or /etc/kubernetes/pki)"},
      {"--ca", "FILE", "The CA that signs the apiservers, if it is elsewhere"},
      {"--ca-key", "FILE", "Its key (default: the .key beside it)"},
      {"--ca-bundle", "FILE", "All CAs to trust in a rotation (default: ca-bundle.crt, if any)"},
      {"--front-proxy-ca", "FILE",
       "The apiservers' --requestheader-client-ca-file, if it is elsewhere"},
      {"--front-proxy-ca-key", "FILE", "Its key (default: the .key beside it)"},
      {"--client-ca", "FILE", "The apiservers' --client-ca-file, if it is not the cluster CA"},
  };
}

certs::CaSource read_cas(const Arguments& arguments, const certs::KubeadmConfig& config) {
  // With both CAs named, the default folder may well be another cluster's.
  const bool needs_folder = arguments.has("--kubeadm-pki") || !arguments.has("--ca") ||
                            !arguments.has("--front-proxy-ca");
  certs::CaSource cas =
      needs_folder ? certs::find_cas(kubeadm_pki_of(arguments, config)) : certs::CaSource();
  const auto replace = [&](const std::string& flag, certs::CaFiles& files) {
    if (arguments.has(flag)) files = certs::CaFiles::of(arguments.value(flag));
    if (arguments.has(flag + "-key"))
      files.key = certs::PemSource::file(arguments.value(flag + "-key"));
  };
  replace("--ca", cas.cluster);
  replace("--front-proxy-ca", cas.front_proxy);
  if (arguments.has("--ca-bundle"))
    cas.bundle = certs::PemSource::file(arguments.value("--ca-bundle"));
  if (arguments.has("--client-ca")) cas.client = certs::CaFiles::of(arguments.value("--client-ca"));
  return cas;
}

std::vector<Option> signing_options() {
  return {
      {.name = "--key-type",
       .value_name = "TYPE",
       .help = "ecdsa (P-256), rsa (2048), ecdsa-p384, rsa-3072 or rsa-4096",
       .choices = certs::key_types()},
      {"--lifetime", "DURATION", "How long the certificates last (default 365d)"},
      {"--front-proxy-name", "NAME", "The front-proxy certificate's common name"},
  };
}

Option csr_option() {
  return {"--csr", "", "Write signing requests for an external CA"};
}

void apply_signing_options(const Arguments& arguments, certs::Order& order) {
  if (arguments.has("--lifetime") && arguments.is_given("--csr")) {
    throw UsageError("--lifetime does not go with --csr: the external CA sets the lifetime");
  }
  order.key_type = arguments.value("--key-type", order.key_type);
  order.lifetime = arguments.parse("--lifetime", certs::parse_lifetime).value_or(order.lifetime);
  order.front_proxy_name = arguments.parse("--front-proxy-name", certs::parse_front_proxy_name)
                               .value_or(order.front_proxy_name);
}

std::filesystem::path kubeadm_pki_of(const Arguments& arguments,
                                     const certs::KubeadmConfig& config) {
  return arguments.value("--kubeadm-pki", config.certificates_dir);
}

void print_set(const std::filesystem::path& folder, const certs::CertificateSet& set) {
  fmt::print("Wrote {}\n", folder.string());
  fmt::print("  {:<24}{}\n", tls::kServerCertificateFile, dates_of(set.serving));
  for (const std::string& san : tls::sans_of(set.serving.chain.front().get())) {
    fmt::print("    {}\n", san);
  }
  fmt::print("  {:<24}{}\n", tls::kFrontProxyCertificateFile, dates_of(set.front_proxy));
  if (!set.client_cas.empty())
    fmt::print("  {:<24}verifies clients in place of ca.crt\n", tls::kClientCaFile);
}

void print_requests(const std::filesystem::path& folder) {
  fmt::print(
      "Have these signed, with their extensions kept:\n"
      "  {} by the cluster CA\n"
      "  {} by the front-proxy CA\n"
      "Then run:\n"
      "  kubefront certs accept --pki {} --server-cert FILE --front-proxy-cert FILE\n",
      (folder / certs::kServerRequestFile).string(),
      (folder / certs::kFrontProxyRequestFile).string(), folder.string());
}

void print_front_proxy_advice(const std::string& name, const certs::CaSource& cas) {
  if (name == cas.front_proxy_name) return;
  fmt::print(
      "Before kubefront uses this name, start every apiserver with:\n"
      "  --requestheader-allowed-names={},{}\n",
      cas.front_proxy_name, name);
}

void warn_if_cut_short(const certs::CertificateSet& set, const certs::Order& order, int64_t start) {
  for (const tls::KeyPair* pair : {&set.serving, &set.front_proxy}) {
    const X509* leaf = pair->chain.front().get();
    if (tls::window_of(leaf).not_after >= start + order.lifetime.count()) continue;
    warn(fmt::format("the CA {} {}, and so does the certificate that it signed",
                     tls::issuer_of(leaf), dates_of(*pair)));
  }
}

}  // namespace kubefront::cli
