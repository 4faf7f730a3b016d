#pragma once

#include <map>

#include "proxy/client/objects.h"
#include "proxy/discovery/addresses.h"

// The `kubernetes` Service, and the objects through which instances join it. Their names and
// contents are shared between releases. Every function that takes `api` throws Error.
namespace kubefront::pods {

using discovery::Addresses;

client::Resource own_slice();
client::Resource apiservers_slice();
client::Resource apiservers_endpoints();
// One annotation for each instance. Heartbeats stay out of the slice, which every node watches.
client::Resource heartbeat_lease();

std::string read_service_ip(const client::Objects& api);

struct Slice {
  Addresses addresses;
  std::string version;  // empty if it does not exist
};
Slice read_slice(const client::Objects& api, const client::Resource& slice);
// All `addresses` have one port. Throws Conflict if the slice is no longer `before`.
void write_own_slice(const client::Objects& api, const Slice& before, const Addresses& addresses);

// An instance's word that it serves at an address.
struct Claim {
  files::HostPort address;
  std::string heartbeat;  // only compared with its last value, so clocks need not agree
};
using Claims = std::map<std::string, Claim>;  // by instance

Claims read_claims(const client::Objects& api);
// Sets `renewed` and removes `dropped`, in one write. Returns all that are there afterwards.
Claims update_claims(const client::Objects& api, const Claims& renewed,
                     const std::vector<std::string>& dropped);

}  // namespace kubefront::pods
