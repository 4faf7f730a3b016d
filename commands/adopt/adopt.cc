#include "commands/adopt/adopt.h"

#include <fmt/format.h>

#include <algorithm>

#include "commands/adopt/diff.h"
#include "commands/adopt/endpoint_records.h"
#include "files/error.h"
#include "files/strings.h"
#include "proxy/client/describe.h"

namespace kubefront::adopt {
namespace {

std::string endpoint_fix(const client::Reply& reply, const files::HostPort& endpoint) {
  switch (reply.failure) {
    case client::Failure::kLookup: return "Create its DNS record first.";
    case client::Failure::kConnect: return "Start kubefront there first.";
    case client::Failure::kUntrusted:
      return "It needs a current certificate from this cluster's CA: see `kubefront certs issue`.";
    case client::Failure::kWrongName:
      return fmt::format(
          "In terminate mode run `kubefront init --san {0}` on a control-plane node; in "
          "passthrough mode reissue each apiserver's certificate with {0} among its SANs.",
          endpoint.host);
    default: return "`kubefront doctor` on its host will say why.";
  }
}

}  // namespace

void add_change(Plan& plan, const client::ConfigMap& map, const std::string& key,
                std::string after) {
  if (map.data.at(key) == after) {
    plan.notes.push_back(map.id.to_string() + " needs no change.");
  } else {
    plan.changes.push_back({map, key, std::move(after)});
  }
}

void refuse_other_cluster(const Plan& plan, const Backup& backup) {
  if (plan.cluster_id != backup.cluster_id) {
    throw Error("the backup is from another cluster; check --kubeconfig and --context");
  }
}

Plan plan_adoption(const client::Server& server, const files::HostPort& endpoint) {
  Plan plan{.cluster_id = client::read_cluster_id(server)};
  for (const EndpointRecord& record : endpoint_records()) {
    const std::optional<client::ConfigMap> map = client::read_config_map(server, record.id);
    if (!map && record.is_optional) {
      plan.notes.push_back(record.id.to_string() +
                           " does not exist. If something replaces it, repoint that yourself.");
      continue;
    }
    try {
      if (!map) throw Error("it does not exist; adopt is for clusters that kubeadm built");
      add_change(plan, *map, record.key, record.pointed_at(endpoint, record.text_in(*map)));
    } catch (const Error& error) {
      throw Error(fmt::format("{}: {}", record.id.to_string(), error.what()));
    }
  }
  return plan;
}

Plan plan_restoration(const client::Server& server, const Backup& backup, bool force) {
  Plan plan{.cluster_id = client::read_cluster_id(server)};
  refuse_other_cluster(plan, backup);
  for (const Backup::Entry& entry : backup.entries) {
    const auto record = std::ranges::find_if(endpoint_records(), [&](const EndpointRecord& each) {
      return each.id.to_string() == entry.object && each.key == entry.key;
    });
    if (record == endpoint_records().end()) {
      throw Error(fmt::format("the backup holds {}, which adopt never changes",
                              files::quote(entry.object + " " + entry.key)));
    }
    const std::optional<client::ConfigMap> map = client::read_config_map(server, record->id);
    if (!map || !map->data.contains(entry.key)) {
      plan.notes.push_back(entry.object + " has been removed since, and stays so.");
      continue;
    }
    const std::string& now = map->data.at(entry.key);
    if (!force && now != entry.before && now != entry.after) {
      throw Error(fmt::format(
          "{} has changed since the backup, and restoring would undo that too. Adopt the old "
          "endpoint instead, or add --force (without --apply, it only shows the diff)",
          entry.object));
    }
    add_change(plan, *map, entry.key, entry.before);
  }
  return plan;
}

std::string describe(const Plan& plan) {
  std::string text;
  for (const Change& change : plan.changes) {
    text += fmt::format("--- {0} {1} (now)\n+++ {0} {1} (planned)\n{2}\n",
                        change.map.id.to_string(), change.key, diff(change.before(), change.after));
  }
  for (const Removal& removal : plan.removals) {
    text += fmt::format("--- {0} (now)\n+++ {0} (planned)\n", removal.object);
    for (const files::HostPort& each : removal.addresses) text += "-" + each.to_string() + "\n";
    text += "\n";
  }
  for (const std::string& note : plan.notes) text += note + "\n";
  return text;
}

std::string explain_unusable(const client::Reply& reply, const files::HostPort& endpoint) {
  return fmt::format("{} does not work, so nothing was changed: {}. {}", endpoint.to_string(),
                     client::describe_failure(reply), endpoint_fix(reply, endpoint));
}

void verify_endpoint(const client::Server& server, const files::HostPort& endpoint,
                     const std::string& cluster_id) {
  if (!server.cas) {
    throw Error(
        "the kubeconfig has no certificate-authority to check the endpoint with; use one "
        "that has, such as /etc/kubernetes/admin.conf");
  }
  const client::Server front{.address = endpoint,
                             .cas = server.cas,
                             .credentials = server.credentials,
                             .proxy = server.proxy};
  const client::Reply reply = client::send(front, {.path = "/readyz"});
  if (!reply.succeeded()) throw Error(explain_unusable(reply, endpoint));
  if (client::read_cluster_id(front) != cluster_id) {
    throw Error(
        fmt::format("{} leads to another cluster, so nothing was changed. Check its backends.",
                    endpoint.to_string()));
  }
}

void apply_plan(const client::Server& server, const Plan& plan,
                const std::filesystem::path& backup) {
  const auto write_all = [&](client::Write write) {
    for (const Change& change : plan.changes) {
      client::update_config_map(server, change.map, change.key, change.after, write);
    }
    for (const Removal& removal : plan.removals) removal.apply(write);
  };
  try {
    write_all(client::Write::kDryRun);
    if (!backup.empty()) save_backup(backup, plan);
  } catch (const Error& error) {
    throw Error(fmt::format("nothing was changed: {}", error.what()));
  }
  try {
    write_all(client::Write::kForReal);
  } catch (const Error& error) {
    throw Error(
        fmt::format("stopped part way: {}. Run it again to finish{}", error.what(),
                    backup.empty() ? "" : ", or undo it with --restore " + backup.string()));
  }
}

std::string remaining_steps(const files::HostPort& endpoint) {
  return fmt::format(R"(Remaining steps, unless you have done them:
1. Restart kube-proxy, if the cluster runs it:
     kubectl -n kube-system rollout restart daemonset kube-proxy
2. On every node, control-plane nodes too, and then restart what it names:
     kubefront adopt --node /etc/kubernetes --endpoint {0} --apply
3. In every other copy of admin.conf, set `server: https://{0}`.

In terminate mode no apiserver certificate needs reissuing. In passthrough mode
every one must name {1}, which `kubefront doctor` checks.
)",
                     endpoint.to_string(), endpoint.host);
}

}  // namespace kubefront::adopt
