#include "certs/external_ca.h"
#include "commands/cli/certs_options.h"
#include "commands/cli/commands.h"

namespace kubefront::cli {
namespace {

int accept(const Arguments& arguments) {
  const std::filesystem::path folder = arguments.value("--pki");
  certs::refuse_kubeadm_folder(folder);
  if (!tls::is_present(folder / tls::kServerKeyFile)) {
    throw Error(folder.string() + " has no keys; start with `kubefront certs issue --csr`");
  }
  const std::vector<std::string>& chains = arguments.values("--chain");
  certs::FolderUpdate update(folder);
  print_set(folder,
            certs::accept_signed(
                update, {.server = arguments.value("--server-cert"),
                         .front_proxy = arguments.value("--front-proxy-cert"),
                         .chains = {chains.begin(), chains.end()},
                         .cas = certs::find_cas(arguments.value("--kubeadm-pki", folder))}));
  return kExitSuccess;
}

}  // namespace

Command certs_accept_command() {
  return {
      .name = "certs accept",
      .summary = "Take in certificates that an external CA signed",
      .description =
          "Follows `certs issue --csr` or `certs renew --csr`. Nothing changes unless both\n"
          "certificates match their keys and requests, chain to their CAs and are valid.",
      .examples = {"kubefront certs accept --pki ./pki --server-cert server.pem "
                   "--front-proxy-cert client.pem"},
      .options = {{.name = "--pki",
                   .value_name = "DIR",
                   .help = "The folder with the keys and requests",
                   .required = true},
                  {.name = "--server-cert",
                   .value_name = "FILE",
                   .help = "The answer to server.csr",
                   .required = true},
                  {.name = "--front-proxy-cert",
                   .value_name = "FILE",
                   .help = "The answer to front-proxy-client.csr",
                   .required = true},
                  {.name = "--chain",
                   .value_name = "FILE",
                   .help = "Intermediate CAs that are not in those files",
                   .repeatable = true},
                  {"--kubeadm-pki", "DIR", "Also take new CA certificates from this folder"}},
      .run = accept,
  };
}

}  // namespace kubefront::cli
