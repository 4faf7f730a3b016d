#pragma once

#include <condition_variable>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "proxy/base/clock.h"
#include "proxy/discovery/addresses.h"
#include "proxy/pods/publication.h"
#include "proxy/pods/request_timeout.h"
#include "tls/handles.h"

namespace kubefront::client {
struct Objects;
}

namespace kubefront::pods {

class Reconciler;

// Lists this instance for the `kubernetes` Service while it is ready, on a thread of its own.
// The destructor leaves the listing as it is, for a process that takes over.
class Publisher {
 public:
  struct Goal {
    std::filesystem::path kubeconfig;
    files::HostPort advertise;
    std::filesystem::path pki;
    std::string server_name;
    std::shared_ptr<X509> certificate;  // the one that pods will see; null in passthrough
    bool is_ready = false;

    bool operator==(const Goal&) const = default;
  };

  // `instance` names this one among the others, and outlasts an upgrade.
  Publisher(std::string instance, Goal goal, discovery::Addresses apiservers);
  ~Publisher();

  // `apiservers` are asked in this order.
  void update(Goal goal, discovery::Addresses apiservers);
  // Keeps the goal, but for its readiness.
  void withdraw(discovery::Addresses apiservers);
  // It has withdrawn, and the nodes have had time to notice.
  bool has_withdrawn(TimePoint now) const;

  Publication publication() const;
  int64_t credentials_expiry() const;  // as `expiry_of` gives it

 private:
  void run(const std::stop_token& stop);
  bool publish(const Goal& goal, const discovery::Addresses& apiservers,
               const std::stop_token& stop);
  void publish_through(const client::Objects& api, const Goal& goal);
  std::string unfitness(const client::Objects& api, const Goal& goal);
  void report(Publication next);

  // Only the thread touches these.
  std::unique_ptr<Reconciler> reconciler_;
  std::string service_ip_;
  RequestTimeout timeout_;

  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  Goal goal_;
  discovery::Addresses apiservers_;
  std::optional<Goal> reached_;
  Publication publication_;
  int64_t credentials_expiry_ = 0;
  TimePoint left_at_ = kLongAgo;

  std::jthread thread_;
};

std::string new_instance_name();

}  // namespace kubefront::pods
