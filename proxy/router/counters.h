#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>

namespace kubefront::router {

enum class Refusal : uint8_t {
  kMalformed,
  kHelloTimeout,
  kUnknownName,
  kUnknownAddress,
  kInstanceDown,
  kInstanceStuck,
  kFull,
};

inline constexpr std::array kRefusalNames{
    "malformed",     "hello_timeout",  "unknown_name", "unknown_address",
    "instance_down", "instance_stuck", "full"};

// By reason.
class Refusals {
 public:
  void add(Refusal reason) { ++counts_[static_cast<size_t>(reason)]; }
  uint64_t of(size_t reason) const { return counts_[reason]; }

 private:
  std::array<uint64_t, kRefusalNames.size()> counts_{};
};

// The router's own figures, at one moment.
struct Counters {
  Refusals refusals;
  std::map<std::string, uint64_t> handed_over;  // by cluster
  size_t waiting = 0;
  size_t problems = 0;
};

}  // namespace kubefront::router
