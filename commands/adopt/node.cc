#include "commands/adopt/node.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "commands/adopt/adopt.h"
#include "commands/adopt/endpoint_records.h"
#include "commands/adopt/yaml_edit.h"
#include "files/error.h"
#include "files/text_file.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/net/address.h"

namespace kubefront::adopt {
namespace {

namespace fs = std::filesystem;

struct NodeFile {
  const char* name;
  const char* restart;  // null for an administrator's
};

constexpr std::array kNodeFiles{
    NodeFile{"admin.conf", nullptr}, NodeFile{"super-admin.conf", nullptr},
    NodeFile{"kubelet.conf", "systemctl restart kubelet"},
    NodeFile{"controller-manager.conf",
             "crictl stop $(crictl ps -q --name kube-controller-manager)"},
    NodeFile{"scheduler.conf", "crictl stop $(crictl ps -q --name kube-scheduler)"}};

// Nothing on a worker.
std::optional<files::HostPort> own_apiserver(const fs::path& folder) {
  const fs::path manifest = folder / "manifests/kube-apiserver.yaml";
  if (!tls::is_present(manifest)) return std::nullopt;
  try {
    const std::vector<std::string> address =
        yaml_values(files::read_text(manifest),
                    {"metadata", "annotations",
                     "kubeadm.kubernetes.io/kube-apiserver.advertise-address.endpoint"});
    if (!address.empty()) return files::parse_host_port(address.front());
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", manifest.string(), error.what()));
  }
  throw Error(manifest.string() + " does not say where its apiserver is; did kubeadm write it?");
}

bool is_local_alias(const files::HostPort& address, const files::HostPort& apiserver) {
  return address.port == apiserver.port &&
         (address.host == "localhost" || (address.is_ip() && net::Address(address).is_loopback()));
}

std::string repointed(const fs::path& file, const files::HostPort& address) {
  try {
    const EndpointRecord kubeconfig{.format = EndpointRecord::Format::kKubeconfig};
    return kubeconfig.pointed_at(address, files::read_text(file));
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", file.string(), error.what()));
  }
}

void verify_change(const FileChange& change) {
  client::Server next = change.before;
  next.address = change.after;
  const client::Request ready{.path = "/readyz"};
  const client::Reply reply = client::send(next, ready);
  // A file whose certificate has lapsed gets 401 anywhere, and is no worse for the change.
  if (reply.succeeded() ||
      (reply.status == 401 && client::send(change.before, ready).status == 401))
    return;
  throw Error(fmt::format("{}: {}", change.file.string(), explain_unusable(reply, change.after)));
}

}  // namespace

NodePlan plan_node(const fs::path& folder, const files::HostPort& endpoint) {
  NodePlan plan;
  const std::optional<files::HostPort> apiserver = own_apiserver(folder);
  for (const NodeFile& each : kNodeFiles) {
    const fs::path file = folder / each.name;
    if (!tls::is_present(file)) continue;
    client::Server before = client::load_kubeconfig(file, {}, client::Plugins::kRun);
    // Through a balancer, an upgraded component could meet an older apiserver.
    const bool stays_on_node = apiserver && each.restart != nullptr;
    const files::HostPort& after = stays_on_node ? *apiserver : endpoint;
    if (before.address == after || (stays_on_node && is_local_alias(before.address, after))) {
      plan.notes.push_back(file.string() + (stays_on_node ? " stays on this node's apiserver."
                                                          : " needs no change."));
    } else {
      plan.changes.push_back({file, std::move(before), after, repointed(file, after)});
    }
  }
  if (plan.changes.empty() && plan.notes.empty()) {
    throw Error(fmt::format(
        "{} holds no kubelet.conf or admin.conf; on a node, give --node /etc/kubernetes",
        folder.string()));
  }
  return plan;
}

void apply_node_plan(const NodePlan& plan) {
  for (const FileChange& change : plan.changes) verify_change(change);
  for (const FileChange& change : plan.changes) {
    const auto mode = static_cast<mode_t>(fs::status(change.file).permissions());
    const fs::path backup = change.file.string() + kBackupSuffix;
    if (!tls::is_present(backup))
      files::write_atomically(backup, files::read_bytes(change.file), mode);
    files::write_atomically(fs::canonical(change.file), change.new_text, mode);
  }
}

std::string restarts_for(const NodePlan& plan) {
  std::string commands;
  for (const NodeFile& each : kNodeFiles) {
    const auto is_it = [&](const FileChange& change) {
      return change.file.filename() == each.name;
    };
    if (each.restart != nullptr && std::ranges::any_of(plan.changes, is_it)) {
      commands += fmt::format("  {}\n", each.restart);
    }
  }
  return commands.empty() ? "" : "Now restart what reads them:\n" + commands;
}

}  // namespace kubefront::adopt
