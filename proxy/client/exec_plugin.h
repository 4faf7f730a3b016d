#pragma once

#include <string>
#include <vector>

#include "proxy/client/http.h"

namespace kubefront::client {

// A kubeconfig's `exec`: a program that prints credentials.
struct ExecPlugin {
  std::string api_version;
  std::vector<std::string> arguments;  // from the command
  std::vector<std::string> variables;  // NAME=value
  std::string interactive_mode;
  std::string install_hint;
  std::string cluster_json;  // empty unless it has `provideClusterInfo`
};

// Throws Error, which never quotes the program's output.
Credentials run_plugin(const ExecPlugin& plugin);

}  // namespace kubefront::client
