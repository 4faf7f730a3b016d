#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "files/values.h"

namespace kubefront::router {

// What the router takes from one cluster's file.
struct Route {
  // Throws Error.
  static Route load(const std::string& cluster, const std::filesystem::path& file);

  std::string cluster;
  files::HostPort endpoint;
  std::filesystem::path state_dir;
  std::vector<files::HostPort> listen;  // empty unless it is `routed`, and so is the next
  std::optional<files::HostPort> metrics;
  std::optional<files::HostPort> pods;  // the address that they dial

  bool operator==(const Route&) const = default;
};

// Whether a socket that listens on the first takes the connections to the second.
bool covers(const files::HostPort& listener, const files::HostPort& address);

// Which cluster a connection is for.
class RouteTable {
 public:
  struct Wish {
    std::string name;         // may be empty
    files::HostPort dialled;  // before a balancer, if that says so
    files::HostPort reached;  // our own address
  };

  // No two may have one endpoint. With `obeys_listen`, a cluster is reached only on its `listen`.
  explicit RouteTable(std::vector<Route> routes = {}, bool obeys_listen = false);

  // Null if it is nobody's, or could be for several.
  const Route* find(const Wish& wish) const;
  const std::vector<Route>& routes() const { return routes_; }

 private:
  std::vector<Route> routes_;
  std::map<std::string, std::vector<size_t>> by_name_;
  bool obeys_listen_;
};

}  // namespace kubefront::router
