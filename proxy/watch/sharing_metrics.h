#pragma once

#include "proxy/base/metric.h"

namespace kubefront::watch {

// Why a follower gets a watch of its own again.
enum class Fallback : uint8_t { kSlow, kMemory, kUnshareable, kDisabled, kNotReadmitted, kCount };

inline std::string_view to_string(Fallback reason) {
  return name_of(reason, "slow", "memory", "unshareable", "disabled", "not_readmitted");
}

inline const Metric kSharedWatches({"shared_watches", "/shared_watches/streams",
                                    "Watches on an apiserver that feed several clients."});
inline const Metric kFollowers({"shared_watch_followers", "/shared_watches/followers",
                                "Clients' watches that need none on an apiserver."});
inline const Metric kSharedEvents({"shared_watch_events_total", "/shared_watches/events",
                                   "Events that no apiserver had to send."});
inline const Metric kSharedBytes({"shared_watch_bytes_total", "/shared_watches/bytes",
                                  "The size of the events that no apiserver had to send."});
inline const Metric kHandovers({"shared_watch_handovers_total", "/shared_watches/handovers",
                                "Times that another client took a shared watch over."});
inline const Metric kReadmissions({"shared_watch_readmissions_total",
                                   "/shared_watches/readmissions",
                                   "Times that an apiserver admitted a follower again."});
inline const MetricBy<Fallback> kFallbacks("reason",
                                           {"shared_watch_fallbacks_total",
                                            "/shared_watches/fallbacks",
                                            "Followers that got a watch of their own again."});

}  // namespace kubefront::watch
