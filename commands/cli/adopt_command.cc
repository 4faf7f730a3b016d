#include <fmt/format.h>

#include <cstdio>

#include "commands/adopt/adopt.h"
#include "commands/adopt/node.h"
#include "commands/adopt/pods_move.h"
#include "commands/cli/adopt_report.h"
#include "commands/cli/commands.h"
#include "files/strings.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/discovery/addresses.h"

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

  void move_pods() {
    const client::Server server = load_kubeconfig();
    const adopt::PodsStep step = adopt::plan_pods_move(server, arguments_.has("--force"));
    take_step(server, step, !step.plan.changes.empty());
  }

  void restore_cluster() {
    const client::Server server = load_kubeconfig();
    const adopt::Backup backup = adopt::load_backup(arguments_.value("--restore"));
    if (backup.apiservers) return return_pods(adopt::reach_cluster(server, backup), backup);
    if (arguments_.has("--pods")) {
      throw Error("that backup is from a change of the endpoint; give the one that --pods wrote");
    }
    const adopt::Plan plan = adopt::plan_restoration(server, backup, arguments_.has("--force"));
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

  // To undo this is to move the pods again, so it writes no backup.
  void return_pods(const client::Server& server, const adopt::Backup& backup) {
    take_step(server, adopt::plan_pods_return(server, backup, arguments_.has("--force")), false);
  }

  void take_step(const client::Server& server, const adopt::PodsStep& step, bool with_backup) {
    report_.step = step.name;
    say(step.standing + "\n\n");
    if (show(step.plan)) apply(server, step.plan, with_backup);
    finish("\n" + step.next_steps);
  }

  // Returns whether to apply it.
  bool show(const adopt::Plan& plan) {
    for (const adopt::Change& change : plan.changes) {
      report_.changes.push_back(
          {change.map.id.to_string(), change.key, change.before(), change.after});
    }
    for (const adopt::Removal& removal : plan.removals) {
      report_.changes.push_back(
          {removal.object, "endpoints", discovery::joined(removal.addresses), ""});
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

  void apply(const client::Server& server, const adopt::Plan& plan, bool with_backup = true) {
    if (with_backup) report_.backup = arguments_.value("--backup", adopt::new_backup_path());
    adopt::apply_plan(server, plan, report_.backup);
    report_.applied = true;
    say(with_backup
            ? fmt::format("Updated. The old objects are saved; to undo this, use --restore {}\n",
                          report_.backup)
            : "Updated. This step needs no backup.\n");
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
  for (const std::string name : {"--context", "--backup", "--restore", "--pods"}) {
    if (arguments.has(name) && arguments.has("--node"))
      throw UsageError(name + " goes with --kubeconfig");
  }
  const bool has_other_job = arguments.has("--restore") || arguments.has("--pods");
  if (arguments.has("--endpoint") == has_other_job) {
    throw UsageError(arguments.has("--node") ? "--node needs --endpoint"
                                             : "give either --endpoint or --restore or --pods");
  }
  if (arguments.has("--force") && !has_other_job) {
    throw UsageError("--force goes with --restore or --pods");
  }
}

int adopt(const Arguments& arguments) {
  check_adopt_usage(arguments);
  const auto endpoint = arguments.address("--endpoint");
  if (endpoint && (endpoint->host == "0.0.0.0" || endpoint->host == "::")) {
    throw UsageError("--endpoint is the address that nodes dial, not the one that kubefront binds");
  }
  Adoption adoption(arguments);
  if (arguments.has("--restore")) {
    adoption.restore_cluster();
  } else if (!endpoint) {
    adoption.move_pods();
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
      .summary = "Move a live kubeadm cluster, or its pods, to kubefront",
      .description =
          "Shows, as a diff, how kubeadm-config, cluster-info and kube-proxy would change.\n"
          "With --apply it checks that the endpoint works, saves the old objects, updates\n"
          "them and prints what is left to do on the nodes.\n"
          "With --node it changes the kubeconfigs on the node that it runs on.\n"
          "With --pods it takes the apiservers out of the kubernetes Service, step by step.",
      .examples = {"kubefront adopt --kubeconfig admin.conf --endpoint api.example.com:6443",
                   "kubefront adopt --kubeconfig admin.conf --restore saved.json --apply",
                   "kubefront adopt --kubeconfig admin.conf --pods",
                   "kubefront adopt --node /etc/kubernetes --endpoint api.example.com:6443"},
      .options = {{"--kubeconfig", "FILE", "An administrator's kubeconfig"},
                  {"--node", "DIR", "Change this node's kubeconfigs, such as in /etc/kubernetes"},
                  {"--context", "NAME", "A context other than its current one"},
                  {"--endpoint", "HOST:PORT", "Where nodes reach kubefront"},
                  {"--pods", "", "Send pods through kubefront alone; run it again after each step"},
                  {"--apply", "", "Make the changes"},
                  {"--backup", "FILE",
                   "Where to save the old objects (default: ./kubefront-adopt-TIME.json)"},
                  {"--restore", "FILE", "Go back to what an earlier run saved"},
                  {"--force", "", "Restore over later changes; with --pods, go on despite doubts"},
                  output_option()},
      .run = adopt};
}

}  // namespace kubefront::cli
