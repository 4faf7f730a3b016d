#include "proxy/discovery/backend_discovery.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <utility>

#include "files/error.h"
#include "proxy/discovery/cache.h"
#include "proxy/discovery/discovery_state.h"
#include "proxy/discovery/name_resolver.h"
#include "proxy/discovery/slice_watcher.h"

namespace kubefront::discovery {
namespace {

using Clock = std::chrono::steady_clock;

// How long a new name's first lookup may hold back removals. Without that, a reload that renames
// the backends would leave none for a moment.
constexpr std::chrono::seconds kFirstLookupGrace{2};

std::set<std::string> names_among(const std::vector<files::HostPort>& seeds) {
  std::set<std::string> names;
  for (const files::HostPort& seed : seeds) {
    if (!seed.is_ip()) names.insert(seed.host);
  }
  return names;
}

std::optional<SliceWatcher::Settings> slice_settings(const config::Config& config) {
  return config.discovery ? std::optional(SliceWatcher::Settings::of(config)) : std::nullopt;
}

std::vector<files::HostPort> cached_backends(const std::filesystem::path& path) {
  try {
    if (!path.empty()) return load_cache(path);
  } catch (const Error& error) {
    log::warning("ignoring the discovery cache", {{"cause", error.what()}});
  }
  return {};
}

}  // namespace

// The resolvers and the watcher take `mutex_` in their callbacks, so they are made and destroyed
// without it.
class BackendDiscovery::Impl {
 public:
  Impl(const config::Config& config, Listener listener) : listener_(std::move(listener)) {
    configure(config);
    reporter_ = std::jthread([this](const std::stop_token& stop) { report_changes(stop); });
  }

  void configure(const config::Config& config) {
    const std::set<std::string> names = names_among(config.backends);
    const auto settings = slice_settings(config);
    const auto is_stale = [&](const auto& entry) { return !names.contains(entry.first); };

    if (std::exchange(interval_, config.resolve_interval) != config.resolve_interval)
      names_.clear();
    std::erase_if(names_, is_stale);
    if (slice_ && slice_->settings() != settings) slice_.reset();
    const bool starts_discovery = settings && !slice_;
    const auto cached =
        starts_discovery ? cached_backends(settings->cache) : std::vector<files::HostPort>();

    Discovered known;
    update([&](DiscoveryState& state) {
      grace_ends_ = Clock::now() + kFirstLookupGrace;
      state.seeds = config.backends;
      std::erase_if(state.answers, is_stale);
      if (!settings) state.discovered = {};
      if (starts_discovery && state.discovered.addresses.empty()) state.discovered = {cached};
      known = state.discovered;
    });

    for (const std::string& name : names) start_resolver(name);
    if (starts_discovery) start_watcher(*settings, known);
  }

  void note_checks(Checks checks) {
    update([&](DiscoveryState& state) { state.checks = std::move(checks); });
  }

 private:
  void update(const std::function<void(DiscoveryState&)>& change) {
    const std::lock_guard lock(mutex_);
    change(state_);
    changed_ = true;
    wake_.notify_one();
  }

  void start_resolver(const std::string& name) {
    names_.try_emplace(name, name, interval_, [this, name](std::vector<std::string> addresses) {
      update([&](DiscoveryState& state) {
        std::vector<std::string>& answer = state.answers[name];
        // A resolver that a reload restarted knows nothing of the last answer.
        if (!addresses.empty()) answer = std::move(addresses);
      });
    });
  }

  void start_watcher(const SliceWatcher::Settings& settings, const Discovered& known) {
    const auto context = [this] {
      const std::lock_guard lock(mutex_);
      Addresses seeds;
      for (const FoundBackend& seed : state_.resolved_seeds()) seeds.push_back(seed.address);
      return SliceWatcher::Context{std::move(seeds), state_.checks};
    };
    slice_.emplace(settings, known, context, [this](Discovered discovered) {
      update([&](DiscoveryState& state) { state.discovered = std::move(discovered); });
    });
  }

  void report_changes(const std::stop_token& stop) {
    std::optional<Found> reported;
    std::unique_lock lock(mutex_);
    while (!stop.stop_requested()) {
      changed_ = false;
      Found found{state_.backends(), state_.unresolved()};
      const Clock::time_point grace_ends = grace_ends_;
      const bool in_grace = state_.awaits_lookup() && Clock::now() < grace_ends;
      if (in_grace) found.unresolved.clear();
      if (in_grace && reported) {
        for (const FoundBackend& old : reported->backends) add_backend(found.backends, old);
      }
      if (found != reported && !(in_grace && found.backends.empty())) {
        reported = found;
        lock.unlock();
        listener_(std::move(found));
        lock.lock();
      }
      if (in_grace) {
        wake_.wait_until(lock, stop, grace_ends, [this] { return changed_; });
      } else {
        wake_.wait(lock, stop, [this] { return changed_; });
      }
    }
  }

  const Listener listener_;

  std::mutex mutex_;
  std::condition_variable_any wake_;
  DiscoveryState state_;
  Clock::time_point grace_ends_;
  bool changed_ = false;

  // Only the owner's thread touches these. They come last, so that their threads end first.
  config::Duration interval_{};
  std::map<std::string, NameResolver> names_;
  std::optional<SliceWatcher> slice_;
  std::jthread reporter_;
};

BackendDiscovery::BackendDiscovery(const config::Config& config, Listener listener)
    : impl_(std::make_unique<Impl>(config, std::move(listener))) {}

BackendDiscovery::~BackendDiscovery() = default;

void BackendDiscovery::reconfigure(const config::Config& config) {
  impl_->configure(config);
}

void BackendDiscovery::note_checks(Checks checks) {
  impl_->note_checks(std::move(checks));
}

}  // namespace kubefront::discovery
