#include <fmt/core.h>

#include "commands/cli/certs_options.h"
#include "commands/cli/commands.h"

namespace kubefront::cli {
namespace {

int install(const Arguments& arguments) {
  const std::filesystem::path source = arguments.value("--from");
  const std::filesystem::path folder = arguments.value("--pki");
  const certs::CertificateSet set = certs::read_set(source);
  certs::refuse_kubeadm_folder(folder);
  if (certs::holds_set(folder, set)) {
    fmt::print("{} is up to date\n", folder.string());
    return kExitSuccess;
  }
  certs::FolderUpdate update(folder);
  if (!arguments.has("--force")) {
    certs::refuse_other_cluster(folder, set.cluster_cas);
    certs::refuse_losing_names(folder, set);
  }
  certs::write_set(update, set);
  print_set(folder, set);
  return kExitSuccess;
}

}  // namespace

Command certs_install_command() {
  return {
      .name = "certs install",
      .summary = "Put a set that was issued elsewhere in place",
      .description =
          "Checks the new set, then replaces the files so that the folder works at every\n"
          "moment and keeps its owner. A running proxy switches to the new set once that\n"
          "has logged in to the apiservers.",
      .examples = {"kubefront certs install --from ./pki --pki /etc/kubefront/pki"},
      .options = {{.name = "--from", .value_name = "DIR", .help = "The new set", .required = true},
                  {.name = "--pki",
                   .value_name = "DIR",
                   .help = "The folder that the proxy reads",
                   .required = true},
                  {"--force", "", "Accept an unknown CA, or the loss of a SAN"}},
      .run = install,
  };
}

}  // namespace kubefront::cli
