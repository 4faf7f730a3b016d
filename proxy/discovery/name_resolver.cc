#include "proxy/discovery/name_resolver.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

#include "proxy/base/log.h"
#include "proxy/client/lookup.h"

namespace kubefront::discovery {

// Outlives the resolver while its thread is inside a lookup.
struct NameResolver::Shared {
  std::string name;
  std::chrono::milliseconds interval;
  Listener listener;

  std::mutex mutex;
  std::condition_variable wake;
  bool stopped = false;
  std::optional<std::vector<std::string>> addresses;
  bool failing = false;

  void run() {
    constexpr std::chrono::milliseconds kRetry{1000};
    while (true) {
      client::Lookup lookup = client::look_up(name);
      std::unique_lock lock(mutex);
      if (stopped) return;
      take(std::move(lookup));
      const auto pause = failing ? std::min(interval, kRetry) : interval;
      if (wake.wait_for(lock, pause, [this] { return stopped; })) return;
    }
  }

  void take(client::Lookup lookup) {
    const bool was_failing = std::exchange(failing, lookup.addresses.empty());
    if (failing && !was_failing) {
      log::warning("cannot resolve a name; keeping its last addresses, if any",
                   {{"name", name}, {"cause", lookup.problem}});
    }
    if (failing && addresses) return;

    std::ranges::sort(lookup.addresses);  // round-robin DNS is no change
    const bool changed = addresses != lookup.addresses;
    if (!failing && (changed || was_failing)) {
      const std::string list = fmt::to_string(fmt::join(lookup.addresses, ","));
      log::info("resolved a name", {{"name", name}, {"addresses", list}});
    }
    if (!changed) return;
    addresses = std::move(lookup.addresses);
    listener(*addresses);
  }
};

NameResolver::NameResolver(std::string name, std::chrono::milliseconds interval, Listener listener)
    : shared_(std::make_shared<Shared>()) {
  shared_->name = std::move(name);
  shared_->interval = interval;
  shared_->listener = std::move(listener);
  std::thread([shared = shared_] { shared->run(); }).detach();
}

NameResolver::~NameResolver() {
  const std::lock_guard lock(shared_->mutex);
  shared_->stopped = true;
  shared_->wake.notify_one();
}

}  // namespace kubefront::discovery
