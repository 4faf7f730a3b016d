#include <fmt/core.h>

#include "commands/cli/commands.h"
#include "commands/cli/config_options.h"
#include "proxy/config/clusters.h"
#include "proxy/router/router.h"

namespace kubefront::cli {
namespace {

int route(const Arguments& arguments) {
  router::Options options{
      absolute(std::filesystem::path(arguments.value("--clusters", config::clusters_folder())))};
  options.listen = arguments.parse_each("--listen", parse_listener);
  options.metrics = arguments.parse("--metrics", parse_listener);
  router::run(options);
  return kExitSuccess;
}

}  // namespace

Command route_command() {
  return {
      .name = "route",
      .summary = "Share one address among the instances of several clusters",
      .description =
          "Passes each new connection to the instance whose `endpoint` has the name that it\n"
          "asks for. It follows the folder's files as they change. SIGTERM cuts no\n"
          "connection, and SIGUSR2 hands over to a new binary.",
      .examples = {"kubefront route",
                   "kubefront route --listen 0.0.0.0:6443 --clusters ./clusters"},
      .options = {{"--clusters", "DIR",
                   fmt::format("Holds NAME.yaml for each (default {})", config::kClustersFolder)},
                  {.name = "--listen",
                   .value_name = "IP:PORT",
                   .help = "Where clients connect; default the `listen` of each routed file",
                   .repeatable = true},
                  {"--metrics", "IP:PORT",
                   "Health, and all clusters' metrics (default: likewise)"}},
      .run = route};
}

}  // namespace kubefront::cli
