#pragma once

#include "proxy/kube/watch_cursor.h"
#include "tests/fuzz/fuzz.h"
#include "tests/proxy/kube/collector.h"

inline void fuzz_watch(kubefront::kube::WatchEncoding encoding, std::string_view body) {
  using namespace kubefront::kube;
  constexpr size_t kCap = 1500;
  Collector whole;
  WatchFramer(encoding, kCap).feed(body, whole);

  Collector split;
  WatchFramer framer(encoding, kCap);
  in_pieces(body, [&](std::string_view piece) {
    framer.feed(piece, split);
    require(framer.held().size() <= kCap, "no more than the cap is held");
  });
  // CBOR that cannot be followed passes in the pieces in which it came.
  const bool is_lost = encoding == WatchEncoding::kCbor && [body] {
    CborScanner scanner;
    for (std::string_view rest = body; !rest.empty();) rest.remove_prefix(scanner.scan(rest));
    return scanner.is_lost();
  }();
  require(is_lost || whole.events == split.events, "events do not depend on how the body is cut");
  require(split.forwarded + std::string(framer.held()) == body, "every byte passes once");

  WatchCursor cursor("/api/v1/pods?watch=1", "");
  for (const Collected& event : split.events) {
    cursor.advance({event.type, event.bytes, event.version, event.ends_initial_events});
    for (const char c : cursor.target_for("/api/v1/pods?watch=1", std::nullopt)) {
      require(c > ' ' && c < 0x7F && c != '#', "no version breaks the request line");
    }
  }
}
