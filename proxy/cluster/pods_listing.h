#pragma once

#include "proxy/cluster/credentials.h"
#include "proxy/pods/publisher.h"

namespace kubefront::cluster {

// Keeps a pods::Publisher in step with the configuration and our readiness, on the main thread.
class PodsListing {
 public:
  // `instance` is that of the process that this one replaces, or empty.
  explicit PodsListing(std::string instance)
      : instance_(instance.empty() ? pods::new_instance_name() : std::move(instance)) {}

  void note_backends(const upstream::BackendSet& set);
  // Call on each change, and now and then.
  void update(const config::Config& config, const Credentials& credentials, bool is_ready,
              TimePoint now);
  // Another process keeps the listing from now on.
  void hand_over() { publisher_.reset(); }

  // No node sends pods here any more, as far as that is up to this instance.
  bool has_withdrawn(TimePoint now) const { return !publisher_ || publisher_->has_withdrawn(now); }
  const std::string& instance() const { return instance_; }
  // Null unless `pods` is set, or was until a moment ago.
  const pods::Publisher* publisher() const { return publisher_ ? &*publisher_ : nullptr; }

 private:
  const std::string instance_;
  discovery::Addresses apiservers_;
  std::optional<pods::Publisher> publisher_;
};

}  // namespace kubefront::cluster
