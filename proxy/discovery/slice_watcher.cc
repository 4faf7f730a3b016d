#include "proxy/discovery/slice_watcher.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <set>
#include <utility>

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/client/describe.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/discovery/cache.h"

namespace kubefront::discovery {
namespace {

using namespace std::chrono_literals;

constexpr config::Duration kMinBackoff = 1s;
constexpr size_t kLargestReply = size_t{256} << 10;
// A watch lasts up to this many intervals. Its end bounds how long a frozen apiserver can hide a
// change from us.
constexpr int kIntervalsPerWatch = 6;

bool contains(const std::vector<files::HostPort>& list, const files::HostPort& address) {
  return std::ranges::find(list, address) != list.end();
}

void pause_for(config::Duration duration, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, duration, [] { return false; });
}

}  // namespace

SliceWatcher::SliceWatcher(Settings settings, Discovered known, Seeds seeds, Listener listener)
    : settings_(std::move(settings)),
      seeds_(std::move(seeds)),
      listener_(std::move(listener)),
      known_(std::move(known)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void SliceWatcher::run(const std::stop_token& stop) {
  const config::Duration shortest = std::min(kMinBackoff, settings_.interval);
  config::Duration pause = shortest;
  while (!stop.stop_requested()) {
    pause = list_and_watch(stop) ? shortest : std::min(pause * 2, settings_.interval);
    pause_for(jittered(pause), stop);  // every node sees a change at the same moment
  }
}

// Reads the slice and waits for it to change. Returns false if it could not be read.
bool SliceWatcher::list_and_watch(const std::stop_token& stop) {
  std::set<std::string> problems;
  try {
    client::Server server = load_credentials();
    for (const files::HostPort& address : candidates()) {
      server.address = address;
      try {
        const Slice slice = read_slice(server, stop);
        const bool changed = slice.addresses != known_.addresses;
        accept(slice, address);
        // A change from a server outside the slice is first confirmed with a member.
        if (!changed || contains(slice.addresses, address)) await_change(server, slice, stop);
        return true;
      } catch (const Error& error) {
        if (stop.stop_requested()) return false;
        problems.insert(fmt::format("{}: {}", address.to_string(), error.what()));
      }
    }
  } catch (const std::exception& error) {
    problems.insert(error.what());
  }
  if (problems.empty()) return false;  // the seeds' names are still being resolved

  publish({known_.addresses, false});
  if (std::string problem = fmt::to_string(fmt::join(problems, "; ")); problem != read_problem_) {
    log::warning("discovery cannot read the EndpointSlice; keeping the known backends",
                 {{"cause", problem}});
    read_problem_ = std::move(problem);
  }
  return false;
}

client::Server SliceWatcher::load_credentials() const {
  client::Server server = client::load_kubeconfig(settings_.kubeconfig);
  // Whatever the kubeconfig allows, only a proven apiserver may choose our backends.
  server.security = client::Security::kVerifiedTls;
  server.name = settings_.server_name;
  server.path_prefix.clear();
  server.proxy.reset();
  if (server.cas) return server;
  if (settings_.pki.empty()) {
    throw Error(fmt::format("{} names no certificate-authority: add one, or set `pki`",
                            settings_.kubeconfig.string()));
  }
  server.cas = std::make_shared<std::vector<tls::CertificatePtr>>(
      tls::load_pki(settings_.pki, tls::PkiNeed::kCaOnly).cluster_cas);
  return server;
}

// The slice's members in random order, which spreads the nodes' watches, and then the seeds.
std::vector<files::HostPort> SliceWatcher::candidates() {
  std::vector<files::HostPort> order = known_.addresses;
  std::ranges::shuffle(order, random_);
  for (const files::HostPort& seed : seeds_()) {
    if (!contains(order, seed)) order.push_back(seed);
  }
  return order;
}

Slice SliceWatcher::read_slice(const client::Server& server, const std::stop_token& stop) const {
  const client::Request list{.path = std::string(kSliceListPath),
                             .timeout = settings_.timeout,
                             .max_reply_bytes = kLargestReply};
  const client::Reply reply = client::send(server, list, stop);
  if (reply.status == 403) {
    throw Error(client::describe_failure(reply) + " (apply examples/discovery/rbac.yaml)");
  }
  if (!reply.succeeded()) throw Error(client::describe_failure(reply));
  Slice slice = parse_slice_list(reply.body);
  if (slice.addresses.empty()) throw Error("the slice lists no apiserver");
  return slice;
}

void SliceWatcher::accept(const Slice& slice, const files::HostPort& source) {
  if (read_problem_ != "" || slice.addresses != known_.addresses) {
    std::vector<std::string> names;
    names.reserve(slice.addresses.size());
    for (const files::HostPort& address : slice.addresses) names.push_back(address.to_string());
    log::info("discovered the apiservers", {{"backends", fmt::to_string(fmt::join(names, ","))}});
  }
  read_problem_ = "";
  // An apiserver that is shutting down reports its own removal.
  const bool from_member = contains(slice.addresses, source) || contains(known_.addresses, source);
  publish({slice.addresses, from_member});
  save();
}

// Events are not parsed: at the first byte we read the slice again, with fresh credentials.
void SliceWatcher::await_change(const client::Server& server, const Slice& slice,
                                const std::stop_token& stop) {
  const auto length =
      std::chrono::ceil<std::chrono::seconds>(jittered(settings_.interval * kIntervalsPerWatch));
  const client::Request watch{
      .path = fmt::format("{}&watch=true&resourceVersion={}&timeoutSeconds={}", kSliceListPath,
                          slice.version, length.count()),
      .timeout = length + settings_.timeout,
      .max_reply_bytes = kLargestReply,
      .on_data = [](std::string_view) { return false; }};
  const client::Reply reply = client::send(server, watch, stop);
  // Without the right to watch, this is polling.
  if (reply.answered() && !reply.succeeded()) pause_for(settings_.interval, stop);
}

void SliceWatcher::publish(Discovered discovered) {
  if (discovered == known_) return;
  known_ = std::move(discovered);
  listener_(known_);
}

void SliceWatcher::save() {
  if (settings_.cache.empty()) return;
  try {
    save_cache(settings_.cache, known_.addresses);
    cache_problem_.clear();
  } catch (const Error& error) {
    if (std::exchange(cache_problem_, error.what()) == error.what()) return;
    log::warning("cannot save the discovered backends", {{"cause", cache_problem_}});
  }
}

// Between half of `duration` and all of it.
config::Duration SliceWatcher::jittered(config::Duration duration) {
  std::uniform_int_distribution<config::Duration::rep> range(duration.count() / 2,
                                                             duration.count());
  return config::Duration(range(random_));
}

}  // namespace kubefront::discovery
