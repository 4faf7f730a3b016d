#include <fmt/format.h>

#include <cstdio>

#include "files/strings.h"
#include "proxy/adopt/adopt.h"
#include "proxy/adopt/node.h"
#include "proxy/cli/adopt_report.h"
#include "proxy/cli/commands.h"
#include "proxy/client/kubeconfig.h"

namespace kubefront::cli {
namespace {

// Prints as it goes, so that an error follows the plan. With `-o json` it prints only at the end.
class Adoption {
 public:
  explicit Adoption(const Arguments& arguments) : arguments_(arguments) {}

  void adopt_cluster(const files::HostPort& endpoint) {
    const client::Server server = load_kubeconfig();
    const adopt::Plan plan = adopt::plan_adoption(server, endpoint);
    if (show(plan)) {
      adopt::verify_endpoint(server, endpoint, plan.cluster_id);
      apply(server, plan);
    }
    finish("\n" + adopt::remaining_steps(endpoint));
  }

  void restore_cluster() {
    const client::Server server = load_kubeconfig();
    const adopt::Plan plan = adopt::plan_restoration(
        server, adopt::load_backup(arguments_.value("--restore")), arguments_.has("--force"));
    if (show(plan)) apply(server, plan);
    finish("Restart kube-proxy, and put back each kubeconfig that you changed on a node.\n");
  }

  void adopt_node(const files::HostPort& endpoint) {
    const adopt::NodePlan plan = adopt::plan_node(arguments_.value("--node"), endpoint);
    for (const adopt::FileChange& change : plan.changes) {
      const auto& shown = report_.changes.emplace_back(
          AdoptReport::Change{change.file, "server", "https://" + change.before.address.to_string(),
                              "https://" + change.after.to_string()});
      say(fmt::format("{}: {} -> {}\n", shown.object, shown.before, shown.after));
    }
    report_.notes = plan.notes;
    for (const std::string& note : plan.notes) say(note + "\n");
    if (should_apply()) {
      adopt::apply_node_plan(plan);
      report_.applied = true;
      say(fmt::format("Updated. Each file's first version is beside it, as FILE{}\n",
                      adopt::kBackupSuffix));
    }
    finish(adopt::restarts_for(plan));
  }

 private:
  client::Server load_kubeconfig() const {
    return client::load_kubeconfig(arguments_.value("--kubeconfig"), arguments_.value("--context"),
                                   client::Plugins::kRun);
  }

  // Returns whether to apply it.
  bool show(const adopt::Plan& plan) {
    for (const adopt::Change& change : plan.changes) {
      report_.changes.push_back(
          {change.map.id.to_string(), change.key, change.before(), change.after});
    }
    report_.notes = plan.notes;
    say(adopt::describe(plan));
    return should_apply();
  }

  bool should_apply() const {
    if (report_.changes.empty()) {
      say("Nothing to change.\n");
    } else if (!arguments_.has("--apply")) {
      say("Nothing was changed. To make these changes, add --apply.\n");
    }
    return !report_.changes.empty() && arguments_.has("--apply");
  }

  void apply(const client::Server& server, const adopt::Plan& plan) {
    report_.backup = arguments_.value("--backup", adopt::new_backup_path());
    adopt::apply_plan(server, plan, report_.backup);
    report_.applied = true;
    say(fmt::format("Updated. The old objects are saved; to undo this, use --restore {}\n",
                    report_.backup));
  }

  void finish(const std::string& next_steps) {
    if (report_.applied || report_.changes.empty()) {
      report_.next_steps = files::trim(next_steps);
      say(next_steps);
    }
    if (as_json_) fmt::print("{}", report_.to_json());
  }

  void say(const std::string& text) const {
    if (!as_json_) fmt::print("{}", text);
    std::ignore = std::fflush(stdout);
  }

  const Arguments& arguments_;
  const bool as_json_ = arguments_.value("--output") == "json";
  AdoptReport report_;
};

void check_adopt_usage(const Arguments& arguments) {
  if (arguments.has("--kubeconfig") == arguments.has("--node")) {
    throw UsageError("give either --kubeconfig or --node");
  }
  for (const std::string name : {"--context", "--backup", "--restore"}) {
    if (arguments.has(name) && arguments.has("--node"))
      throw UsageError(name + " goes with --kubeconfig");
  }
  if (arguments.has("--endpoint") == arguments.has("--restore")) {
    throw UsageError(arguments.has("--node") ? "--node needs --endpoint"
                                             : "give either --endpoint or --restore");
  }
  if (arguments.has("--force") && !arguments.has("--restore")) {
    throw UsageError("--force goes with --restore");
  }
}

int adopt(const Arguments& arguments) {
  check_adopt_usage(arguments);
  const auto endpoint = arguments.address("--endpoint");
  if (endpoint && (endpoint->host == "0.0.0.0" || endpoint->host == "::")) {
    throw UsageError("--endpoint is the address that nodes dial, not the one that kubefront binds");
  }
  Adoption adoption(arguments);
  if (!endpoint) {
    adoption.restore_cluster();
  } else if (arguments.has("--node")) {
    adoption.adopt_node(*endpoint);
  } else {
    adoption.adopt_cluster(*endpoint);
  }
  return kExitSuccess;
}

}  // namespace

Command adopt_command() {
  return {
      .name = "adopt",
      .summary = "Move a live kubeadm cluster to a new endpoint",
      .description =
          "Shows, as a diff, how kubeadm-config, cluster-info and kube-proxy would change.\n"
          "With --apply it checks that the endpoint works, saves the old objects, updates\n"
          "them and prints what is left to do on the nodes.\n"
          "With --node it changes the kubeconfigs on the node that it runs on.",
      .examples = {"kubefront adopt --kubeconfig admin.conf --endpoint api.example.com:6443",
                   "kubefront adopt --kubeconfig admin.conf --restore saved.json --apply",
                   "kubefront adopt --node /etc/kubernetes --endpoint api.example.com:6443"},
      .options = {{"--kubeconfig", "FILE", "An administrator's kubeconfig"},
                  {"--node", "DIR", "Change this node's kubeconfigs, such as in /etc/kubernetes"},
                  {"--context", "NAME", "A context other than its current one"},
                  {"--endpoint", "HOST:PORT", "Where nodes reach kubefront"},
                  {"--apply", "", "Make the changes"},
                  {"--backup", "FILE",
                   "Where to save the old objects (default: ./kubefront-adopt-TIME.json)"},
                  {"--restore", "FILE", "Go back to what an earlier run saved"},
                  {"--force", "", "Restore even over later changes"},
                  output_option()},
      .run = adopt};
}

}  // namespace kubefront::cli
