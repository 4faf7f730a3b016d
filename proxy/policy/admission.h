#pragma once

#include "proxy/policy/connection_share.h"
#include "proxy/request/verdict.h"

namespace kubefront::policy {

// What one client connection uses of the things that all share.
struct ClientQuota {
  MemoryAccount& memory;
  ConnectionShare::Client connections;
};

// One request's admission, and what it holds of its client's quota.
class Admission : public ConnectionShare::Permit {
 public:
  Admission(ClientQuota& quota, const request::RequestInfo& request)
      : Permit(quota.connections, request), charge_(quota.memory) {}

  // After Suspend, on_admitted() follows.
  request::Verdict admit();
  // An open watch is what a cluster needs, not traffic in flight, so it is not charged as such.
  void note_watching();

 protected:
  ~Admission() = default;

 private:
  MemoryCharge charge_;
};

}  // namespace kubefront::policy
