#include "commands/cli/commands.h"
#include "commands/cli/config_options.h"
#include "proxy/supervisor/run.h"

namespace kubefront::cli {
namespace {

int run(const Arguments& arguments) {
  const config::Flags flags = config_flags(arguments);
  supervisor::run([&flags] { return config::load(flags); });
  return kExitSuccess;
}

}  // namespace

Command run_command() {
  return {
      .name = "run",
      .summary = "Serve the Kubernetes API from several apiservers",
      .description =
          "SIGTERM stops after open requests finish, SIGHUP reloads the configuration, and\n"
          "SIGUSR2 hands over to a new binary. Renewed certificates need no signal.",
      .examples = {"kubefront run --backend cp1:6443 --backend cp2:6443 --pki ./pki",
                   "kubefront run --config /etc/kubefront/kubefront.yaml"},
      .options = config_options(),
      .run = run,
  };
}

}  // namespace kubefront::cli
