#include "proxy/router/dispatcher.h"

#include <algorithm>

#include "proxy/base/log.h"
#include "proxy/net/address.h"
#include "proxy/net/descriptor_budget.h"

namespace kubefront::router {
namespace {

constexpr size_t kMaxWaiting = 10'000;

std::string ip_of_client(const Descriptor& socket) {
  const std::optional<net::Address> peer = net::Address::peer_of(socket.get());
  return peer ? peer->ip() : "";
}

}  // namespace

Dispatcher::Dispatcher(net::Loop& loop)
    : loop_(loop), hellos_(loop, refusals_, [this](Descriptor socket, const Hello& hello) {
        on_hello(std::move(socket), hello);
      }) {}

void Dispatcher::add(Descriptor socket) {
  hellos_.add(std::move(socket));
  make_room();
}

void Dispatcher::use(RouteTable table) {
  table_ = std::move(table);
  std::erase_if(links_, [this](const auto& link) {
    const auto route = std::ranges::find(routes(), link.first, &Route::cluster);
    return route == routes().end() || route->state_dir != link.second.state_dir();
  });
  for (const Route& route : routes())
    links_.try_emplace(route.cluster, loop_, route.cluster, route.state_dir, refusals_);
}

void Dispatcher::on_hello(Descriptor socket, const Hello& hello) {
  if (hello.result == Hello::Result::kInvalid) {
    log::warning("refused a malformed hello", {{"client", ip_of_client(socket)}});
    return refuse(socket, Refusal::kMalformed);
  }
  // Anyone may claim a destination, and so choose a cluster, as with a name. Its instance decides
  // whether to believe the header.
  const files::HostPort reached = net::Address::local_of(socket.get()).host_port();
  const RouteTable::Wish wish{
      hello.name, hello.destination.host.empty() ? reached : hello.destination, reached};
  if (const Route* route = table_.find(wish))
    return links_.at(route->cluster).hand_off(std::move(socket));
  log::warning("no one cluster has this name, or without one this address",
               {{"client", ip_of_client(socket)},
                {"name", wish.name},
                {"address", wish.dialled.to_string()}});
  refuse(socket, wish.name.empty() ? Refusal::kUnknownAddress : Refusal::kUnknownName);
}

void Dispatcher::refuse(const Descriptor& socket, Refusal reason) {
  constexpr char kDecodeError = 50;
  constexpr char kUnrecognizedName = 112;
  refusals_.add(reason);
  // Unread bytes would cause a reset, which can overtake the alert.
  std::array<char, kMaxHelloBytes> unread{};
  recv(socket.get(), unread.data(), unread.size(), 0);
  const std::array<char, 7> fatal_alert{
      21, 3, 3, 0, 2, 2, reason == Refusal::kMalformed ? kDecodeError : kUnrecognizedName};
  send(socket.get(), fatal_alert.data(), fatal_alert.size(), MSG_NOSIGNAL);
}

void Dispatcher::make_room() {
  // Each link has a descriptor, and needs another during a scrape.
  const size_t ceiling = net::descriptor_ceiling(net::DescriptorUse::kClient);
  const size_t most = std::min(kMaxWaiting, ceiling - std::min(2 * links_.size(), ceiling / 2));
  if (Descriptor::open_count() <= most || waiting() <= most) return;
  const auto longest =
      std::ranges::max_element(links_, {}, [](const auto& link) { return link.second.size(); });
  if (longest != links_.end() && longest->second.size() > hellos_.size()) {
    log::warning("closed a client that waited for its instance, since too many wait",
                 {{"cluster", longest->first}});
    return longest->second.drop_oldest(Refusal::kFull);
  }
  log::warning("closed the oldest client with no hello, since too many wait");
  hellos_.drop_oldest(Refusal::kFull);
}

void Dispatcher::drop_overdue() {
  hellos_.drop_overdue();
  for (auto& [cluster, link] : links_) link.drop_overdue();
}

size_t Dispatcher::waiting() const {
  size_t count = hellos_.size();
  for (const auto& [cluster, link] : links_) count += link.size();
  return count;
}

Counters Dispatcher::counters() const {
  Counters counters{.refusals = refusals_, .waiting = waiting()};
  for (const auto& [cluster, link] : links_) counters.handed_over[cluster] = link.handed_over();
  return counters;
}

}  // namespace kubefront::router
