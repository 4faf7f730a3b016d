#include "proxy/discovery/slice_watcher.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>
#include <utility>

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/base/sleep.h"
#include "proxy/client/describe.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/client/own_login.h"
#include "proxy/discovery/cache.h"
#include "proxy/discovery/own_address.h"

namespace kubefront::discovery {
namespace {

using namespace std::chrono_literals;

constexpr config::Duration kMinBackoff = 1s;
constexpr size_t kLargestReply = size_t{256} << 10;
// A watch lasts up to this many intervals. Its end bounds how long a frozen apiserver can hide a
// change from us.
constexpr int kIntervalsPerWatch = 6;

Slice slice_in(const client::Reply& reply) {
  if (reply.status == 403) {
    throw Error(client::describe_failure(reply) +
                " (apply examples/discovery/rbac.yaml, or run `kubefront init`)");
  }
  if (!reply.succeeded()) throw Error(client::describe_failure(reply));
  return parse_slice_list(reply.body);
}

}  // namespace

SliceWatcher::Settings SliceWatcher::Settings::of(const config::Config& config) {
  const config::Discovery keys = config.discovery.value_or(config::Discovery());
  return {.kubeconfig = keys.kubeconfig,
          .cache = keys.cache,
          .pki = config.pki,
          .server_name = config.backend_server_name,
          .user_header = config.identity_headers.user,
          .interval = config.resolve_interval,
          .timeout = config.timeouts.connect + config.health.timeout,
          .own = own_addresses(config),
          .serves_pods = config.pods.has_value()};
}

client::Server SliceWatcher::Settings::login() const {
  if (!kubeconfig.empty()) return client::load_for_apiservers(kubeconfig, pki, server_name);
  return client::as_instance(std::make_shared<tls::Pki>(tls::load_pki(pki, tls::PkiNeed::kCaOnly)),
                             server_name, user_header);
}

SliceWatcher::SliceWatcher(Settings settings, Discovered known, ContextSource context,
                           Listener listener)
    : settings_(std::move(settings)),
      context_(std::move(context)),
      listener_(std::move(listener)),
      known_(std::move(known)),
      thread_([this](const std::stop_token& stop) { run(stop); }) {}

void SliceWatcher::run(const std::stop_token& stop) {
  const config::Duration shortest = std::min(kMinBackoff, settings_.interval);
  config::Duration pause = shortest;
  while (!stop.stop_requested()) {
    pause = list_and_watch(stop) ? shortest : std::min(pause * 2, settings_.interval);
    sleep_for(jittered(pause), stop);  // every node sees a change at the same moment
  }
}

// Reads the slices and waits for them to change. Returns false if they could not be read.
bool SliceWatcher::list_and_watch(const std::stop_token& stop) {
  std::set<std::string> problems;
  try {
    client::Server server = settings_.login();
    for (const files::HostPort& address : candidates()) {
      server.address = address;
      try {
        const Listing listing = read_listing(server, stop);
        if (accept(listing, address)) await_change(server, listing, stop);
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

  membership_.restart_grace();
  publish({known_.addresses, false});
  report_problem(fmt::to_string(fmt::join(problems, "; ")));
  return false;
}

void SliceWatcher::report_problem(std::string problem) {
  if (problem == read_problem_) return;
  log::warning("discovery cannot read the EndpointSlice; keeping the known backends",
               {{"cause", problem}});
  read_problem_ = std::move(problem);
}

// The known apiservers in random order, which spreads the nodes' watches, and then the seeds.
Addresses SliceWatcher::candidates() {
  const Context context = context_();
  Addresses order = known_.addresses;
  remove_all(order, context.checks.kubefronts);
  std::ranges::shuffle(order, random_);
  add_new(order, context.seeds);
  return order;
}

SliceWatcher::Listing SliceWatcher::read_listing(const client::Server& server,
                                                 const std::stop_token& stop) const {
  const auto get = [&](std::string_view path) {
    return client::send(
        server,
        {.path = std::string(path), .timeout = settings_.timeout, .max_reply_bytes = kLargestReply},
        stop);
  };
  const Slice published = slice_in(get(kSliceListPath));
  // The Service is optional, and so is the right to read it.
  const client::Reply of_pods = get(kPodSliceListPath);
  const Slice pods = of_pods.status == 403 ? Slice() : slice_in(of_pods);

  Listing listing{.addresses = published.addresses, .has_pods = !pods.addresses.empty()};
  add_new(listing.addresses, pods.addresses);
  std::erase_if(listing.addresses,
                [this](const auto& each) { return is_own_address(settings_.own, each); });
  listing.watch = fmt::format("{}&watch=true&resourceVersion={}",
                              listing.has_pods ? kPodSliceListPath : kSliceListPath,
                              (listing.has_pods ? pods : published).version);
  return listing;
}

// Returns false for a change from a server outside the list, which a member must first confirm.
bool SliceWatcher::accept(const Listing& listing, const files::HostPort& source) {
  Addresses members =
      membership_.update(known_.addresses, listing.addresses, context_().checks, Clock::now());
  std::erase_if(members, [this](const auto& each) { return is_own_address(settings_.own, each); });
  const bool changed = !std::ranges::is_permutation(members, known_.addresses);
  if (listing.addresses.empty()) {
    report_problem("the slice lists no apiserver; apply the files in examples/discovery");
  } else if (std::exchange(read_problem_, "") != "" || changed) {
    log::info("discovered the apiservers", {{"backends", joined(members, ",")}});
  }
  const bool from_member = contains(members, source);
  const bool is_whole = listing.has_pods || (!listing.addresses.empty() && !settings_.serves_pods);
  publish({changed ? members : known_.addresses, from_member && is_whole});
  save();
  return from_member || !changed;
}

// Events are not parsed: at the first byte we read the slices again, with fresh credentials.
void SliceWatcher::await_change(const client::Server& server, const Listing& listing,
                                const std::stop_token& stop) {
  const auto length =
      std::chrono::ceil<std::chrono::seconds>(jittered(settings_.interval * kIntervalsPerWatch));
  const client::Request watch{
      .path = fmt::format("{}&timeoutSeconds={}", listing.watch, length.count()),
      .timeout = length + settings_.timeout,
      .max_reply_bytes = kLargestReply,
      .on_data = [](std::string_view) { return false; }};
  const client::Reply reply = client::send(server, watch, stop);
  // Without the right to watch, this is polling.
  if (reply.answered() && !reply.succeeded()) sleep_for(settings_.interval, stop);
}

void SliceWatcher::publish(Discovered discovered) {
  if (discovered == known_) return;
  known_ = std::move(discovered);
  listener_(known_);
}

void SliceWatcher::save() {
  Addresses apiservers = known_.addresses;
  remove_all(apiservers, context_().checks.kubefronts);
  if (settings_.cache.empty() || apiservers.empty()) return;
  try {
    save_cache(settings_.cache, apiservers);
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
