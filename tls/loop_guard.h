#pragma once

#include <cstdint>
#include <string_view>

// How one kubefront recognises another. The caller adds a name to its ALPN offer. An apiserver
// ignores that name, and a kubefront ends the handshake over it. This is the only place that both
// modes can read. The names are part of the protocol between releases.
namespace kubefront::tls {

// Which kubefronts must refuse a connection.
enum class LoopGuard : uint8_t { kNone, kTerminating, kAll };

// The entry that goes at the end of an ALPN list.
constexpr std::string_view alpn_entry(LoopGuard guard) {
  if (guard == LoopGuard::kNone) return "";
  return guard == LoopGuard::kAll ? "\x17not-kubefront/all-modes" : "\x17not-kubefront/terminate";
}

// `offer` is an ALPN list, or the whole hello.
inline bool bars_passthrough(std::string_view offer) {
  return offer.find(alpn_entry(LoopGuard::kAll)) != std::string_view::npos;
}
inline bool bars_terminating(std::string_view offer) {
  return bars_passthrough(offer) ||
         offer.find(alpn_entry(LoopGuard::kTerminating)) != std::string_view::npos;
}

// The record of a fatal no_application_protocol alert.
inline constexpr std::string_view kLoopAlert{"\x15\x03\x03\x00\x02\x02\x78", 7};

inline constexpr const char* kLoopProblem = "it is a kubefront, not an apiserver";

}  // namespace kubefront::tls
