#include <fmt/core.h>

#include <algorithm>

#include "commands/cli/admin_client.h"
#include "commands/cli/commands.h"
#include "proxy/base/log_format.h"

namespace kubefront::cli {
namespace {

int undrain(const Arguments& arguments) {
  const AdminClient admin(arguments);
  const auto change = admin.undrain(arguments.value("BACKEND"));
  const std::vector<std::string> addresses = change.at("backends");
  for (const ProxyStatus::Backend& backend : admin.status().backends) {
    if (std::find(addresses.begin(), addresses.end(), backend.address) == addresses.end()) continue;
    const std::string state = backend.removed ? "no longer configured" : backend.state;
    fmt::print("undrained {}, which is {}\n", backend.address, log::printable(state));
  }
  print_holders(change);
  return exit_code_for(change);
}

}  // namespace

Command undrain_command() {
  return {.name = "undrain",
          .summary = "Put a drained backend back into service",
          .description = "The backend gets requests again as soon as it passes its health check.",
          .examples = {"kubefront undrain cp2:6443"},
          .options = join_options({{{.name = "BACKEND",
                                     .value_name = "BACKEND",
                                     .help = "A name or an address, as in `kubefront status`",
                                     .required = true}},
                                   Instance::options()}),
          .run = undrain};
}

}  // namespace kubefront::cli
