#pragma once

#include "proxy/pods/liveness.h"

namespace kubefront::pods {

// One instance's part in keeping the slice right: its own address, and those of the dead.
class Reconciler {
 public:
  struct Outcome {
    Addresses listed;       // afterwards
    bool has_left = false;  // an address of ours has just been taken out
    std::string problem;    // why ours could not be added
  };

  explicit Reconciler(std::string instance) : instance_(std::move(instance)) {}

  // One heartbeat, or with `serves` false, one attempt to leave. Throws Error.
  Outcome run(const client::Objects& api, const files::HostPort& own, bool serves);
  // No apiserver has taken this round's heartbeat.
  void note_failure() { liveness_.restart(); }

 private:
  Claims send_heartbeat(const client::Objects& api, const files::HostPort& own, bool serves);
  Addresses find_dead(const client::Objects& api) const;

  const std::string instance_;
  Liveness liveness_;
  Addresses advertised_;  // by this instance, and perhaps still listed
  std::vector<std::string> obsolete_claims_;
};

// Whether something with a certificate of the cluster serves the API there. Sends no credential.
bool answers(const client::Objects& api, const files::HostPort& address);

}  // namespace kubefront::pods
