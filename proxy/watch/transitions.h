#pragma once

#include <array>
#include <string_view>

#include "proxy/base/enum_names.h"

// The life of a watch, from the 200 that its client has been sent.
namespace kubefront::watch {

enum class State : uint8_t {
  kStreaming,   // a backend sends its events
  kLeaving,     // likewise, while it waits for its turn to move
  kQueued,      // it has no backend, and waits for its turn
  kResuming,    // it has asked a backend for the rest, and waits for the answer
  kBackingOff,  // every backend has been asked, and it pauses before another round
  kFollowing,   // it has no backend, since another watch supplies its events
  kClosed,
  kCount
};

inline std::string_view to_string(State state) {
  return name_of(state, "streaming", "leaving", "queued", "resuming", "backing off", "following",
                 "closed");
}

enum class Event : uint8_t {
  kEvicted,    // it ought to leave a backend that still serves it
  kSpared,     // by its turn, that reason has gone
  kTurn,       // the pacer lets it move
  kLost,       // its backend has died or is stopping
  kRefused,    // this backend cannot continue it, but another may
  kAskAgain,   // this backend can, on a new stream
  kAccepted,   // a 200 that fits the first
  kNoBackend,  // none is left in this round
  kStayed,     // likewise, but the stream that it meant to leave still works
  kTimeout,    // of the state
  kJoined,     // a shared watch
  kEnded,      // for good
};

struct Transition {
  State from;
  Event event;
  State to;
};

// No other pair of state and event occurs.
inline constexpr auto kTransitions = [] {
  using enum State;
  using enum Event;
  return std::to_array<Transition>({
      {kStreaming, kEvicted, kLeaving},     {kStreaming, kLost, kQueued},
      {kStreaming, kRefused, kResuming},    {kStreaming, kAskAgain, kResuming},
      {kStreaming, kJoined, kFollowing},    {kStreaming, kEnded, kClosed},

      {kLeaving, kSpared, kStreaming},      {kLeaving, kTurn, kResuming},
      {kLeaving, kLost, kQueued},           {kLeaving, kRefused, kResuming},
      {kLeaving, kAskAgain, kResuming},     {kLeaving, kEnded, kClosed},

      {kQueued, kTurn, kResuming},          {kQueued, kEnded, kClosed},

      {kResuming, kAccepted, kStreaming},   {kResuming, kRefused, kResuming},
      {kResuming, kTimeout, kResuming},     {kResuming, kEvicted, kQueued},
      {kResuming, kNoBackend, kBackingOff}, {kResuming, kStayed, kStreaming},
      {kResuming, kEnded, kClosed},

      {kBackingOff, kTimeout, kQueued},     {kBackingOff, kEnded, kClosed},

      {kFollowing, kAskAgain, kResuming},   {kFollowing, kLost, kQueued},
      {kFollowing, kEnded, kClosed},
  });
}();

}  // namespace kubefront::watch
