#include <fmt/format.h>

#include "commands/cli/certs_options.h"
#include "commands/cli/commands.h"

namespace kubefront::cli {
namespace {

// kubeadm fills these in from the machine that it runs on, which need not be this one.
void warn_of_missing_node(const certs::ClusterNames& names) {
  if (names.node_names.empty()) warn("kubeadm also adds the node's name; give it with --node-name");
  if (names.advertise_addresses.empty()) {
    warn("kubeadm also adds the node's address; give it with --advertise-address");
  }
}

int print_sans(const Arguments& arguments) {
  const certs::KubeadmConfig config = read_names(arguments);
  const std::vector<std::string> sans = certs::apiserver_sans(config.names);
  const std::string format = arguments.value("--output");
  if (format == "kubeadm") {
    fmt::print("{}", certs::kubeadm_fragment(config));
    return kExitSuccess;
  }
  warn_of_missing_node(config.names);
  if (format == "json") {
    // Parsed names hold nothing that JSON escapes.
    fmt::print("[\n  \"{}\"\n]\n", fmt::join(sans, "\",\n  \""));
  } else {
    fmt::print("{}\n", fmt::join(sans, "\n"));
  }
  return kExitSuccess;
}

}  // namespace

Command certs_sans_command() {
  return {
      .name = "certs sans",
      .summary = "Print the SANs that kubeadm gives an apiserver certificate",
      .description = "Reads every kubeadm version from v1alpha2 to v1. Flags add to the file.",
      .examples = {"kubefront certs sans --kubeadm-config kubeadm.yaml",
                   "kubefront certs sans --endpoint api.example.com:6443 --san 203.0.113.10 -o "
                   "kubeadm"},
      .options = join_options({name_options(), {output_option({"text", "json", "kubeadm"})}}),
      .run = print_sans,
  };
}

}  // namespace kubefront::cli
