#pragma once

#include "commands/cli/host_instances.h"

// `--cluster NAME`. It stands for that cluster's file, or for its PKI folder, and the command's
// output then names the cluster.
namespace kubefront::cli {

// For a command that is told its file or folder anyway, by the option `replaced`.
Command with_cluster_option(Command command, const std::string& replaced);

// For one that otherwise looks for this host's instance. If there are several and none is named, it
// runs `for_all` in its place, or refuses.
using ForAll = std::function<int(const Arguments&, const std::vector<HostInstance>&)>;
Command with_choice_of_instance(Command command, ForAll for_all = {});

// Gives a JSON object the key `cluster`, unless that is empty.
std::string with_cluster_key(std::string json, const std::string& cluster);

}  // namespace kubefront::cli
