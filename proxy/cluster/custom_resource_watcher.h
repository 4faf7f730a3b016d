#pragma once

#include <atomic>
#include <thread>

#include "proxy/client/http.h"
#include "proxy/config/config.h"
#include "proxy/kube/custom_resources.h"

namespace kubefront::cluster {

// Keeps one kind of object up to date in CustomResources, by a watch on a thread of its own. Its
// members are for the main thread.
class CustomResourceWatcher {
 public:
  using Kind = kube::CustomResources::Kind;

  CustomResourceWatcher(Kind kind, kube::CustomResources& known) : kind_(kind), known_(known) {}

  // Call on each change, and every second. `apiservers` are those in use.
  void update(const config::Config& config, const std::shared_ptr<const tls::Pki>& pki,
              const std::vector<files::HostPort>& apiservers, TimePoint now);

 private:
  enum class Progress : uint8_t { kIdle, kListing, kWatching };

  void start(const config::Config& config, TimePoint now);
  void run(client::Server server, const std::stop_token& stop);

  const Kind kind_;
  kube::CustomResources& known_;
  std::shared_ptr<const tls::Pki> pki_;
  files::HostPort apiserver_;
  size_t starts_ = 0;
  TimePoint may_start_at_ = kLongAgo;
  TimePoint started_at_ = kLongAgo;
  Duration pause_{};
  bool has_warned_ = false;

  std::atomic<Progress> progress_ = Progress::kIdle;
  // The thread sets it too, since a watch may begin and end between two updates.
  std::atomic<TimePoint> watching_at_ = kLongAgo;
  std::string problem_;  // the thread's, until it is idle
  std::jthread thread_;
};

}  // namespace kubefront::cluster
