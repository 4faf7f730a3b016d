#include "commands/setup/shared_host.h"

#include <fmt/core.h>
#include <pwd.h>

#include "commands/setup/virtual_address.h"
#include "files/error.h"
#include "proxy/config/clusters.h"
#include "proxy/config/load.h"
#include "proxy/process/launch.h"

namespace kubefront::setup {
namespace {

// The other clusters whose files the router can use.
std::map<std::string, config::Config> neighbours_of(const Target& target) {
  std::map<std::string, config::Config> found;
  for (const auto& [cluster, file] : config::cluster_files(target / config::kClustersFolder)) {
    try {
      if (cluster != target.cluster) found.emplace(cluster, config::load_for_router(file));
    } catch (const Error&) {
      continue;  // the router's log names it
    }
  }
  return found;
}

// Nothing unless the host's single instance has been set up.
std::optional<config::Config> single_instance_of(const Target& target) {
  try {
    return config::load({.config = target / Target().config_file()});
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace

std::optional<files::HostPort> neighbours_listener(const Target& target, const JoinFile& file) {
  if (target.cluster.empty()) return std::nullopt;
  const uint16_t port = files::parse_host_port(file.site.endpoint).port;
  for (const auto& [cluster, other] : neighbours_of(target)) {
    if (other.routed && other.endpoint && other.endpoint->port == port && !other.listen.empty())
      return other.listen.front();
  }
  return std::nullopt;
}

void refuse_harm_to_neighbours(const Target& target, const JoinFile& file,
                               const files::HostPort& listen) {
  const std::map<std::string, config::Config> neighbours = neighbours_of(target);
  const std::optional<config::Config> single = single_instance_of(target);
  if (target.cluster.empty() && !single && !neighbours.empty())
    throw Error("this host serves clusters by name; say which this is, with --cluster NAME");
  if (!target.cluster.empty() && single && !single->routed &&
      std::ranges::count(single->listen, listen.port, &files::HostPort::port) > 0) {
    throw Error(fmt::format(
        "{} has port {}, which the router needs. Give --listen another port, or move that instance "
        "behind the router first, as docs/clusters.md shows",
        single->file.string(), listen.port));
  }
  for (const auto& [cluster, other] : neighbours) {
    if (!other.endpoint || other.endpoint->to_string() != file.site.endpoint) continue;
    throw Error(fmt::format(
        "the cluster {0} has the endpoint {1} already. If this is that cluster, use --cluster {0}; "
        "otherwise give `kubefront init` an --endpoint with a DNS name of its own",
        cluster, file.site.endpoint));
  }
  const bool is_shared = !neighbours.empty() || (single && !target.cluster.empty());
  if (is_shared && !file.site.virtual_ip.empty() &&
      has_other_virtual_address(target, file.site.virtual_ip)) {
    throw Error(fmt::format(
        "this host's other clusters have a virtual address that is not {}; give `kubefront init` "
        "theirs, since a host has only one",
        file.site.virtual_ip));
  }
}

void add_cluster_user(const Target& target, Changes& changes) {
  if (target.cluster.empty()) return;
  const std::string user = config::user_of(target.cluster);
  const std::filesystem::path file = target / fmt::format("/etc/sysusers.d/{}.conf", user);
  write_unless_edited(file, fmt::format("u {} - \"kubefront for {}\"\n", user, target.cluster),
                      changes);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the command has one thread
  if (!target.runs_services || getpwnam(user.c_str()) != nullptr) return;
  process::output_of({"systemd-sysusers", file}, {}, false);
  changes.made.push_back("Added the user " + user);
}

}  // namespace kubefront::setup
