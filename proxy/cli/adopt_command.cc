#include <fmt/format.h>

#include <cstdio>

#include "proxy/adopt/adopt.h"
#include "proxy/cli/commands.h"
#include "proxy/client/kubeconfig.h"

namespace kubefront::cli {
namespace {

// Returns whether the cluster now is as planned.
bool show_and_apply(const Arguments& arguments, const client::Server& server,
                    const adopt::Plan& plan, const std::optional<files::HostPort>& endpoint) {
  fmt::print("{}", adopt::describe(plan));
  std::ignore = std::fflush(stdout);  // an error should follow the plan
  if (plan.changes.empty()) {
    fmt::print("Nothing to change.\n");
    return true;
  }
  if (!arguments.has("--apply")) {
    fmt::print("Nothing was changed. To make these changes, add --apply.\n");
    return false;
  }
  if (endpoint) adopt::verify_endpoint(server, *endpoint, plan.cluster_id);
  const std::string backup = arguments.value("--backup", adopt::new_backup_path());
  adopt::apply_plan(server, plan, backup);
  fmt::print("Updated. The old objects are saved; to undo this, use --restore {}\n", backup);
  return true;
}

int adopt(const Arguments& arguments) {
  if (arguments.has("--endpoint") == arguments.has("--restore")) {
    throw UsageError("give either --endpoint or --restore");
  }
  if (arguments.has("--force") && !arguments.has("--restore")) {
    throw UsageError("--force goes with --restore");
  }
  const auto endpoint = arguments.address("--endpoint");
  if (endpoint && (endpoint->host == "0.0.0.0" || endpoint->host == "::")) {
    throw UsageError("--endpoint is the address that nodes dial, not the one that kubefront binds");
  }
  const client::Server server =
      client::load_kubeconfig(arguments.value("--kubeconfig"), arguments.value("--context"));

  if (endpoint) {
    const adopt::Plan plan = adopt::plan_adoption(server, *endpoint);
    const bool is_done = show_and_apply(arguments, server, plan, endpoint);
    if (is_done) fmt::print("\n{}", adopt::remaining_steps(*endpoint));
  } else {
    const adopt::Plan plan = adopt::plan_restoration(
        server, adopt::load_backup(arguments.value("--restore")), arguments.has("--force"));
    if (show_and_apply(arguments, server, plan, std::nullopt)) {
      fmt::print("Restart kube-proxy, and put back each kubeconfig that you changed on a node.\n");
    }
  }
  return kExitSuccess;
}

}  // namespace

Command adopt_command() {
  return {.name = "adopt",
          .summary = "Move a live kubeadm cluster to a new endpoint",
          .description =
              "Shows, as a diff, how kubeadm-config, cluster-info and kube-proxy would change.\n"
              "With --apply it checks that the endpoint works, saves the old objects, updates\n"
              "them and prints what is left to do on the nodes.",
          .examples = {"kubefront adopt --kubeconfig admin.conf --endpoint api.example.com:6443",
                       "kubefront adopt --kubeconfig admin.conf --restore saved.json --apply"},
          .options = {{.name = "--kubeconfig",
                       .value_name = "FILE",
                       .help = "An administrator's kubeconfig",
                       .required = true},
                      {"--context", "NAME", "A context other than its current one"},
                      {"--endpoint", "HOST:PORT", "Where nodes reach kubefront"},
                      {"--apply", "", "Make the changes"},
                      {"--backup", "FILE",
                       "Where to save the old objects (default: ./kubefront-adopt-TIME.json)"},
                      {"--restore", "FILE", "Go back to what an earlier run saved"},
                      {"--force", "", "Restore even over later changes"}},
          .run = adopt};
}

}  // namespace kubefront::cli
