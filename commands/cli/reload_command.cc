#include <fmt/core.h>

#include "commands/cli/commands.h"
#include "commands/cli/control_client.h"
#include "proxy/base/log_format.h"

namespace kubefront::cli {
namespace {

int reload(const Arguments& arguments) {
  const ControlClient control(arguments.has("--config") && !arguments.has("--cluster")
                                  ? Instance::that_runs_with(arguments.value("--config"))
                                  : Instance(arguments));
  const ControlClient::Json answer = control.change("POST", "/reload?");
  if (arguments.value("--output") == "json") {
    fmt::print("{}\n", answer.dump(2, ' ', true));
    return kExitSuccess;
  }
  const std::string file = answer.at("file");
  fmt::print(
      "reloaded {}{}\n", file.empty() ? "the certificates" : log::printable(file),
      answer.at("new_process") == true ? " in a new process, " + answer.at("pid").dump() : "");
  return kExitSuccess;
}

}  // namespace

Command reload_command() {
  return {.name = "reload",
          .summary = "Apply a changed configuration to this host's proxy",
          .description =
              "Waits for the proxy's own answer. If it refuses any part, nothing changes, and\n"
              "this exits with 1. A change to `mode`, `workers` or `state_dir` starts a new\n"
              "process, as an upgrade does. No connection is refused meanwhile.",
          .examples = {"kubefront reload", "kubefront reload --config kubefront.yaml"},
          .options = join_options({Instance::options(), {output_option()}}),
          .run = reload};
}

}  // namespace kubefront::cli
