#pragma once

#include <cstdint>
#include <string_view>
#include <unordered_set>

namespace kubefront::exchange {

// The bearer tokens that an apiserver has accepted lately, by hash and in bounded space. Proof only
// picks a lane: it grants nothing.
class TokenProofs {
 public:
  // Never 0.
  static uint64_t hash(std::string_view token);

  bool is_proven(uint64_t token);
  void prove(uint64_t token);
  void forget(uint64_t token);

 private:
  // When `recent_` fills up it becomes `older_`, so tokens in use stay and the others fade.
  std::unordered_set<uint64_t> recent_;
  std::unordered_set<uint64_t> older_;
};

}  // namespace kubefront::exchange
