#include "commands/adopt/pods_move.h"

#include <fmt/format.h>

#include "commands/adopt/adopt.h"
#include "commands/adopt/bystanders.h"
#include "commands/adopt/endpoint_records.h"
#include "commands/adopt/reconciler_flag.h"
#include "commands/adopt/service_survey.h"
#include "proxy/client/describe.h"

namespace kubefront::adopt {
namespace {

const client::ConfigMap& kubeadm_config_of(const ServiceSurvey& survey) {
  if (survey.kubeadm_config) return *survey.kubeadm_config;
  throw Error(kubeadm_record().id.to_string() +
              " does not exist; adopt is for clusters that kubeadm built");
}

void refuse_unless_pods_are_served(const ServiceSurvey& survey) {
  if (!survey.api.server.cas) {
    throw Error(
        "the kubeconfig has no certificate-authority to check the instances with; use one "
        "that has, such as /etc/kubernetes/admin.conf");
  }
  if (survey.instances.addresses.empty()) {
    throw Error(
        "no kubefront is listed in the kubernetes Service, so nothing was changed. Set `pods` in "
        "each one's configuration, and see what `kubefront status` says there");
  }
  for (const files::HostPort& address : survey.instances.addresses) {
    const std::string problem = survey.instance_problem(address);
    if (problem.empty()) continue;
    throw Error(fmt::format("pods cannot use the kubefront at {}, so nothing was changed: {}",
                            address.to_string(), problem));
  }
}

void refuse_harm_to_others(const client::Objects& api) {
  std::string problems;
  for (const auto& [subject, harm, fix] : find_bystanders(api))
    problems += fmt::format("\n  {} {}; {}", subject, harm, fix);
  if (problems.empty()) return;
  throw Error(
      "the move would do harm, so nothing was changed. Mend each of these, or add --force if it "
      "does not apply:" +
      problems);
}

Removal clearing_of_leftovers(const ServiceSurvey& survey) {
  return {pods::apiservers_slice().title, survey.published.addresses,
          [server = survey.api.server, version = survey.published.version](client::Write write) {
            const client::Objects api{server, write};
            api.merge(pods::apiservers_slice(), {{"metadata", {{"resourceVersion", version}}},
                                                 {"endpoints", nlohmann::json::array()}});
            api.merge(pods::apiservers_endpoints(), {{"subsets", nullptr}});
          }};
}

Removal removal_of_instances(const ServiceSurvey& survey) {
  return {pods::own_slice().title, survey.instances.addresses,
          [server = survey.api.server](client::Write write) {
            const client::Objects api{server, write};
            api.remove(pods::own_slice());
            api.remove(pods::heartbeat_lease());
          }};
}

std::string restart_steps(const std::vector<Apiserver>& apiservers, const std::string& reconciler) {
  std::string text =
      "On each of these control-plane nodes, one at a time, run the command below. The kubelet\n"
      "then restarts that apiserver: wait until it is ready before you go on to the next.\n";
  for (const Apiserver& each : apiservers) text += "  " + each.title() + "\n";
  return fmt::format("{}\n  {}\n\nThen run this command again.\n", text,
                     reconciler_command(reconciler));
}

void add_move_notes(Plan& plan, const ServiceSurvey& survey) {
  if (survey.selected.empty()) {
    plan.notes.emplace_back(
        "No Service lists the apiservers' pods. After the move, discovery and Prometheus need one: "
        "apply examples/discovery/apiservers.yaml.");
  }
  if (pods::read_claims(survey.api).size() < 2) {
    plan.notes.emplace_back(
        "Only one kubefront is published. While it is down, no pod reaches the API.");
  }
  for (const Apiserver& each : survey.apiservers) {
    if (each.node.empty() && each.publishes) {
      plan.notes.push_back(fmt::format(
          "{} has no pod that shows its flags. If it and all others have the flag by now, its "
          "address is a leftover: add --force to clear it.",
          each.title()));
    } else if (!each.node.empty() && !each.is_running) {
      plan.notes.push_back(each.title() + " is not ready. Restart no other until it is.");
    }
  }
}

// The apiservers that are not back in the Service, and how many are.
std::pair<std::vector<Apiserver>, size_t> sort_out_returns(const ServiceSurvey& survey,
                                                           const Backup& backup) {
  std::vector<Apiserver> all = survey.apiservers;
  if (std::ranges::all_of(all, &std::string::empty, &Apiserver::node)) {
    for (const files::HostPort& address : backup.apiservers.value_or(Addresses())) {
      if (std::ranges::count(all, address, &Apiserver::address) == 0) all.push_back({address});
    }
  }
  // With every kubefront dead, the kubelets cannot update the pods.
  const size_t back = std::erase_if(all, [&](const Apiserver& each) {
    return discovery::contains(survey.published.addresses, each.address) &&
           ((each.publishes && each.is_running) || survey.answers(each.address));
  });
  return {all, back};
}

}  // namespace

PodsStep plan_pods_move(const client::Server& server, bool force) {
  ServiceSurvey survey(server);
  // Once the apiservers have left, what remains is only to tidy up.
  if (!force && !survey.publishing().empty()) refuse_harm_to_others(survey.api);
  const client::ConfigMap& map = kubeadm_config_of(survey);
  refuse_unless_pods_are_served(survey);
  Addresses all;
  for (Apiserver& each : survey.apiservers) {
    all.push_back(each.address);
    if (force && each.node.empty()) each.publishes = false;
  }

  PodsStep step{.plan = {.cluster_id = survey.cluster_id, .apiservers = all}};
  add_change(step.plan, map, kubeadm_record().key,
             with_reconciler(kubeadm_record().text_in(map), kNoReconciler));
  if (!survey.leftovers().empty()) step.plan.removals.push_back(clearing_of_leftovers(survey));
  add_move_notes(step.plan, survey);

  const std::vector<Apiserver> waiting = survey.publishing();
  const std::string instances = discovery::joined(survey.instances.addresses);
  step.next_steps = waiting.empty()
                        ? "Pods reach the API only through kubefront. Nothing is left to do.\n"
                        : restart_steps(waiting, kNoReconciler);
  if (!step.plan.changes.empty()) {
    step.name = "not_started";
    step.standing = fmt::format(
        "Step 1 of 3: kubefront is listed at {}, and kubeadm-config is not changed yet.",
        instances);
  } else if (!waiting.empty()) {
    step.name = "restarting";
    step.standing =
        fmt::format("Step 2 of 3: these apiservers still list themselves: {}.", titles_of(waiting));
  } else if (!step.plan.removals.empty()) {
    step.name = "leftover";
    step.standing = "Step 3 of 3: an apiserver that crashed has left its address behind.";
  } else {
    step.name = "moved";
    step.standing = fmt::format("The move is complete: the Service lists only {}.", instances);
  }
  return step;
}

PodsStep plan_pods_return(const client::Server& server, const Backup& backup, bool force) {
  const ServiceSurvey survey(server);
  PodsStep step{.plan = {.cluster_id = survey.cluster_id}};
  refuse_other_cluster(step.plan, backup);
  const client::ConfigMap& map = kubeadm_config_of(survey);
  const std::string& now = kubeadm_record().text_in(map);
  // Only the flag goes back, since an upgrade may have changed the rest.
  std::string restored = with_reconciler(now, "");
  for (const Backup::Entry& entry : backup.entries) {
    restored =
        now == entry.after ? entry.before : with_reconciler(now, reconciler_in(entry.before));
  }
  add_change(step.plan, map, kubeadm_record().key, restored);

  const auto [waiting, back] = sort_out_returns(survey, backup);
  const bool any_serves = std::ranges::any_of(
      survey.instances.addresses, [&](const auto& address) { return survey.answers(address); });
  if (back > 0 && (waiting.empty() || !any_serves || force) && !survey.instances.version.empty()) {
    step.plan.removals.push_back(removal_of_instances(survey));
  }

  if (!waiting.empty()) {
    step.name = "returning";
    step.standing =
        fmt::format("Going back, step 1 of 2: these apiservers do not list themselves yet: {}.",
                    titles_of(waiting));
    step.next_steps = restart_steps(waiting, "");
    return step;
  }
  const bool is_listed = !survey.instances.version.empty();
  step.name = is_listed ? "instances_listed" : "restored";
  step.standing =
      is_listed
          ? "Going back, step 2 of 2: the apiservers list themselves, and kubefront's slice can go."
          : "The way back is complete: the Service lists only the apiservers.";
  step.next_steps =
      "Remove `pods` from each kubefront's configuration and reload it, unless you have.\n"
      "An instance that still has that key lists itself again.\n";
  return step;
}

client::Server reach_cluster(const client::Server& server, const Backup& backup) {
  const auto ask = [](const client::Server& each) {
    return client::send(each, {.path = "/version", .timeout = 5s});
  };
  const client::Reply usual = ask(server);
  if (usual.answered() && usual.status < 500) return server;
  for (const files::HostPort& address : backup.apiservers.value_or(Addresses())) {
    client::Server direct{.address = address,
                          .name = "kubernetes",
                          .cas = server.cas,
                          .credentials = server.credentials,
                          .proxy = server.proxy};
    if (ask(direct).succeeded()) return direct;
  }
  throw Error(fmt::format(
      "{} does not work ({}), and nor does any apiserver in the backup; set `server` in a copy of "
      "the kubeconfig to an apiserver that runs",
      server.address.to_string(), client::describe_failure(usual)));
}

}  // namespace kubefront::adopt
