#include "proxy/client/exec_plugin.h"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "files/error.h"
#include "proxy/client/describe.h"
#include "proxy/process/launch.h"

namespace kubefront::client {
namespace {

using nlohmann::json;

std::string exec_info(const ExecPlugin& plugin, bool interactive) {
  json info{{"kind", "ExecCredential"}, {"apiVersion", plugin.api_version}};
  info["spec"]["interactive"] = interactive;
  if (!plugin.cluster_json.empty()) info["spec"]["cluster"] = json::parse(plugin.cluster_json);
  return info.dump(-1, ' ', false, json::error_handler_t::replace);
}

Credentials read_exec_credential(const std::string& output, const std::string& program) {
  try {
    const json status = json::parse(output).at("status");
    Credentials credentials{.token = status.value("token", "")};
    if (const std::string pem = status.value("clientCertificateData", ""); !pem.empty()) {
      credentials.certificate = std::make_shared<tls::KeyPair>(tls::parse_key_pair(
          pem, "clientCertificateData", status.value("clientKeyData", ""), "clientKeyData"));
    }
    if (credentials.certificate || !credentials.token.empty()) return credentials;
  } catch (const json::exception&) {
    // Reported below, like any other output of the wrong shape.
  }
  throw Error(program + " printed no ExecCredential with a token or a certificate");
}

}  // namespace

Credentials run_plugin(const ExecPlugin& plugin) {
  const std::string& program = plugin.arguments.at(0);
  try {
    const bool interactive = plugin.interactive_mode != "Never" && isatty(STDIN_FILENO) == 1;
    if (plugin.interactive_mode == "Always" && !interactive) {
      throw Error(program + " needs a terminal (`interactiveMode: Always`)");
    }
    std::vector<std::string> variables = plugin.variables;
    variables.push_back("KUBERNETES_EXEC_INFO=" + exec_info(plugin, interactive));
    return read_exec_credential(process::output_of(plugin.arguments, variables, interactive),
                                program);
  } catch (const Error& error) {
    throw Error(fmt::format("the exec plugin failed: {}. {}", error.what(),
                            plugin.install_hint.empty()
                                ? "Check that kubectl works with this kubeconfig"
                                : one_line(plugin.install_hint)));
  }
}

}  // namespace kubefront::client
