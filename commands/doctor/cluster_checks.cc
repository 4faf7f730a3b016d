#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "commands/adopt/endpoint_records.h"
#include "commands/doctor/checks.h"
#include "files/error.h"
#include "proxy/client/describe.h"
#include "proxy/discovery/addresses.h"
#include "proxy/discovery/endpoint_slice.h"
#include "proxy/discovery/slice_watcher.h"

// What holds for the backends together, and for the cluster's own records.
namespace kubefront::doctor {
namespace {

using Groups = std::map<std::string, std::vector<std::string>>;  // backends, by what they said
using IdReader = std::function<std::string(const files::HostPort&)>;

// Ways to tell clusters apart, with the front proxy's power last.
std::vector<IdReader> id_readers(const Setup& setup) {
  std::vector<IdReader> readers;
  if (setup.kubeconfig) {
    readers.emplace_back([&](const auto& address) {
      return client::read_cluster_id(setup.as_administrator(address));
    });
  }
  readers.emplace_back([&](const auto& address) {
    const auto info =
        client::read_config_map(setup.anonymously(address), {"kube-public", "cluster-info"});
    if (!info) throw Error("no cluster-info");
    return info->uid;
  });
  if (setup.has_front_proxy()) {
    readers.emplace_back([&](const auto& address) {
      return client::read_cluster_id(setup.as_front_proxy(address),
                                     setup.with_identity({}, "system:masters"));
    });
  }
  return readers;
}

// Nothing unless every backend gives its ID.
std::optional<Groups> group_by_cluster(const std::vector<Backend>& backends, const IdReader& read) {
  Groups groups;
  try {
    for (const Backend& backend : backends) groups[read(backend.address)].push_back(backend.label);
  } catch (const Error&) {
    return std::nullopt;
  }
  return groups;
}

void check_record(const adopt::EndpointRecord& record, const client::Server& server,
                  const files::HostPort& endpoint, Findings& findings) {
  const Reporter reporter(findings, record.id.to_string());
  try {
    const std::optional<client::ConfigMap> map = client::read_config_map(server, record.id);
    if (!map && record.is_optional) {
      reporter.ok("endpoint_record", "does not exist");
    } else if (!map) {
      reporter.warn("endpoint_record", "does not exist, so `kubeadm join` cannot work",
                    "let `kubeadm init` finish; ignore this if kubeadm did not build the cluster");
    } else if (const auto recorded = record.endpoint_in(record.text_in(*map));
               recorded != endpoint) {
      reporter.fail("endpoint_record",
                    recorded ? fmt::format("points at {}, not {}", recorded->to_string(),
                                           endpoint.to_string())
                             : "has no endpoint",
                    fmt::format("run `kubefront adopt --kubeconfig FILE --endpoint {} --apply`",
                                endpoint.to_string()));
    } else {
      reporter.ok("endpoint_record", "points at " + endpoint.to_string());
    }
  } catch (const Error& error) {
    reporter.fail("endpoint_record", error.what(),
                  fmt::format("look at it with `kubectl -n {} get configmap {} -o yaml`",
                              record.id.name_space, record.id.name));
  }
}

// Throws Error.
discovery::Addresses listed_at(const client::Server& server, client::Request request) {
  const auto read = [&](std::string_view path) {
    request.path = path;
    const client::Reply reply = client::send(server, request);
    if (!reply.succeeded()) throw Error(client::describe_failure(reply));
    return discovery::parse_slice_list(reply.body).addresses;
  };
  try {
    if (discovery::Addresses pods = read(discovery::kPodSliceListPath); !pods.empty()) return pods;
  } catch (const Error&) {
    // Discovery, too, needs only one of the two.
  }
  return read(discovery::kSliceListPath);
}

// Throws Error.
discovery::Addresses listed_at(const Setup& setup, const files::HostPort& backend) {
  if (setup.kubeconfig) return listed_at(setup.as_administrator(backend), {});
  if (!setup.has_front_proxy()) throw Error("there is no credential that may list them");
  return listed_at(setup.as_front_proxy(backend), setup.with_identity({}, "system:masters"));
}

}  // namespace

// By number, since an apiserver may be listed under another of its addresses.
void check_all_are_listed(const Setup& setup, const std::vector<Backend>& backends, size_t listed,
                          Findings& findings) {
  if (backends.empty() || setup.config.discovery) return;
  discovery::Addresses published;
  try {
    published = listed_at(setup, backends.front().address);
  } catch (const Error& error) {
    return Reporter(findings, "backends")
        .not_checked("all_listed",
                     fmt::format("whether the cluster has further apiservers: {}", error.what()),
                     "pass --kubeconfig /etc/kubernetes/admin.conf");
  }
  if (published.size() <= listed) return;
  Reporter(findings, "backends")
      .warn("all_listed",
            fmt::format("only {} of the cluster's {} apiservers: {}", listed, published.size(),
                        discovery::joined(published)),
            "add the others to `backends`, or set `discovery`");
}

void check_discovery(const Setup& setup, const std::vector<Backend>& backends, Findings& findings) {
  const config::Config& config = setup.config;
  if (!config.discovery) return;
  const bool is_own = config.follows_cluster_by_itself();
  const Reporter reporter(findings, is_own ? "discovery" : "discovery.kubeconfig");
  try {
    client::Server server = discovery::SliceWatcher::Settings::of(config).login();
    if (backends.empty())
      return reporter.not_checked("discovery", "no backend answers", "mend one");
    server.address = backends.front().address;
    const discovery::Addresses found = listed_at(server, {});
    if (found.empty()) {
      return reporter.warn("discovery",
                           "the cluster lists no apiserver, so only `backends` are used",
                           "run `kubectl apply -f examples/discovery`");
    }
    reporter.ok("discovery", "finds the apiservers " + discovery::joined(found));
  } catch (const Error& error) {
    reporter.fail(
        "discovery", fmt::format("cannot follow the apiservers: {}", error.what()),
        is_own ? "on a control-plane node, run `kubefront certs sign`, which grants the right"
               : "apply the files in examples/discovery, and make the kubeconfig as they say");
  }
}

void check_versions(const std::vector<Backend>& backends, Findings& findings) {
  std::set<std::string> versions;
  std::set<int> minors;
  for (const Backend& backend : backends) {
    if (!backend.version) continue;
    versions.insert(backend.version->text);
    minors.insert(backend.version->minor);
  }
  if (versions.size() < 2) return;
  const Reporter reporter(findings, "backends");
  const std::string message = fmt::format("run different versions: {}", fmt::join(versions, ", "));
  if (*minors.rbegin() - *minors.begin() > 1) {
    reporter.fail("version_skew", message,
                  "Kubernetes allows one minor version between apiservers: "
                  "run `kubeadm upgrade node` on the oldest");
  } else {
    reporter.warn("version_skew", message, "finish the upgrade with `kubeadm upgrade node`");
  }
}

void check_one_cluster(const Setup& setup, const std::vector<Backend>& backends,
                       Findings& findings) {
  if (backends.size() < 2) return;
  const Reporter reporter(findings, "backends");
  for (const IdReader& reader : id_readers(setup)) {
    const std::optional<Groups> groups = group_by_cluster(backends, reader);
    if (!groups) continue;
    if (groups->size() == 1) {
      reporter.ok("one_cluster", "belong to one cluster");
      return;
    }
    std::set<std::string> lists;
    for (const auto& group : *groups)
      lists.insert(fmt::format("[{}]", fmt::join(group.second, ", ")));
    reporter.fail(
        "one_cluster", fmt::format("belong to different clusters: {}", fmt::join(lists, " and ")),
        "keep only one cluster's apiservers in `backends`; further control-plane nodes need "
        "`kubeadm join --control-plane`, not `kubeadm init`");
    return;
  }
  reporter.not_checked(
      "one_cluster", "not all of them say which cluster they belong to",
      "mend the backends above, if any, and pass --kubeconfig /etc/kubernetes/admin.conf");
}

void check_records(const Setup& setup, const std::vector<Backend>& backends, Findings& findings) {
  std::string problem = "no backend answers";
  for (const Backend& backend : backends) {
    const client::Server server = setup.as_administrator(backend.address);
    try {
      client::read_cluster_id(server);
    } catch (const Error& error) {
      problem = error.what();
      continue;
    }
    for (const adopt::EndpointRecord& record : adopt::endpoint_records()) {
      if (setup.config.endpoint) check_record(record, server, *setup.config.endpoint, findings);
    }
    check_authentication_record(setup, server, findings);
    if (setup.terminates() && setup.config.watch_resume) check_etcd_progress(server, findings);
    check_service(setup, server, findings);
    return;
  }
  Reporter(findings, "kubeconfig")
      .fail("kubeconfig", "the cluster's records are not checked: " + problem,
            "use this cluster's /etc/kubernetes/admin.conf, once a backend is ready");
}

}  // namespace kubefront::doctor
