#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace kubefront {

// Who pays for what a request or a connection holds. Shared things are divided first among the
// parties, and then among each party's members, so that one pod cannot starve its siblings.
//
//   The apiserver accepts the credential:   party = its user    member = the token or certificate
//   Otherwise:                              party = kStrangers  member = the client's address
//
// Both are digests. They grant nothing: two that collided would only share their limits.
struct Payer {
  static constexpr uint64_t kStrangers = 0;

  static Payer stranger_at(std::string_view ip) {
    return {kStrangers, std::hash<std::string_view>()(ip)};
  }
  bool is_stranger() const { return party == kStrangers; }

  uint64_t party = kStrangers;
  uint64_t member = 0;
};

}  // namespace kubefront
