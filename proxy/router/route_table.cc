#include "proxy/router/route_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "files/error.h"
#include "proxy/config/load.h"

namespace kubefront::router {
namespace {

// Every cluster has these, so they tell as little as no name.
bool is_services_name(std::string_view name) {
  return name == "kubernetes" || name == "kubernetes.default" || name == "kubernetes.default.svc" ||
         name.starts_with("kubernetes.default.svc.");
}

bool listens_on(const Route& route, const files::HostPort& address) {
  return std::ranges::any_of(route.listen,
                             [&](const files::HostPort& each) { return covers(each, address); });
}

// How well the addresses alone point to this cluster; 0 for not at all.
int fit(const Route& route, const RouteTable::Wish& wish) {
  for (const files::HostPort* address : {&wish.dialled, &wish.reached}) {
    if (*address == route.endpoint || *address == route.pods) return 4;
  }
  // The redirect of a virtual address changes the port.
  if (wish.dialled.host == route.endpoint.host) return 3;
  if (std::ranges::count(route.listen, wish.reached) > 0) return 2;
  return listens_on(route, wish.reached) ? 1 : 0;
}

// Keeps the one with the highest score, unless another has the same.
class Contest {
 public:
  void enter(const Route& route, int score) {
    if (score >= best_) winner_ = score > best_ ? &route : nullptr;
    best_ = std::max(best_, score);
  }
  const Route* winner() const { return winner_; }

 private:
  const Route* winner_ = nullptr;
  int best_ = 0;
};

}  // namespace

Route Route::load(const std::string& cluster, const std::filesystem::path& file) {
  if (std::error_code error; !is_regular_file(file, error))
    throw Error(fmt::format("{}: {}", file.string(), error ? error.message() : "it is no file"));
  const config::Config config = config::load_for_router(file);
  if (!config.endpoint || config.state_dir.empty())
    throw Error(file.string() + ": the router needs its `endpoint` and its `state_dir`; set both");
  Route route{cluster, *config.endpoint, config.state_dir};
  if (config.pods) route.pods = config.pods->advertise;
  if (config.routed) {
    route.listen = config.listen;
    route.metrics = config.metrics;
  }
  return route;
}

bool covers(const files::HostPort& listener, const files::HostPort& address) {
  const bool is_ipv4 = address.host.find(':') == std::string::npos;
  return listener.port == address.port && (listener.host == address.host || listener.host == "::" ||
                                           (listener.host == "0.0.0.0" && is_ipv4));
}

RouteTable::RouteTable(std::vector<Route> routes, bool obeys_listen)
    : routes_(std::move(routes)), obeys_listen_(obeys_listen) {
  for (size_t i = 0; i < routes_.size(); ++i) by_name_[routes_[i].endpoint.host].push_back(i);
}

const Route* RouteTable::find(const Wish& wish) const {
  const auto is_reachable = [&](const Route& route) {
    return !obeys_listen_ || listens_on(route, wish.reached);
  };
  Contest contest;
  if (const auto named = by_name_.find(wish.name); named != by_name_.end()) {
    for (const size_t i : named->second) {
      const Route& route = routes_[i];
      if (is_reachable(route))
        contest.enter(route, route.endpoint.port == wish.dialled.port ? 2 : 1);
    }
  } else if (wish.name.empty() || is_services_name(wish.name) || files::parse_ip(wish.name)) {
    for (const Route& route : routes_) {
      if (is_reachable(route)) contest.enter(route, fit(route, wish));
    }
  }
  return contest.winner();
}

}  // namespace kubefront::router
