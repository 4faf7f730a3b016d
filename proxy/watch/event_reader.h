#pragma once

#include <memory>
#include <optional>

#include "proxy/http/head.h"
#include "proxy/kube/watch_framer.h"
#include "proxy/watch/gzip.h"

namespace kubefront::watch {

// Turns the body of one watch response into events.
class EventReader {
 public:
  // None if we cannot read that response.
  static std::optional<EventReader> of(const http::Head& request, const http::Head& response,
                                       size_t max_event_bytes) {
    const auto encoding = kube::watch_encoding(response.get(http::Name::kContentType));
    const std::string_view coding = response.get(http::Name::kContentEncoding);
    const bool is_gzip = coding == "gzip" && !request.get(http::Name::kAcceptEncoding).empty();
    if (!encoding || (!coding.empty() && !is_gzip)) return std::nullopt;
    return EventReader({*encoding, max_event_bytes}, is_gzip);
  }

  // False if the compression is damaged. A sink that returns false may have replaced this reader.
  bool feed(std::string_view bytes, kube::WatchFramer::Sink& sink) {
    if (const std::shared_ptr<Inflater> inflater = inflater_) {
      return inflater->feed(bytes,
                            [&](std::string_view plain) { return framer_.feed(plain, sink); });
    }
    framer_.feed(bytes, sink);
    return true;
  }
  // Frees all that it holds of a stream that has gone.
  void reset() {
    framer_.reset();
    inflater_.reset();
  }

  kube::WatchFramer& framer() { return framer_; }
  bool is_compressed() const { return inflater_ != nullptr; }
  size_t memory() const { return framer_.held().size() + (inflater_ ? inflater_->memory() : 0); }

 private:
  EventReader(kube::WatchFramer framer, bool is_gzip)
      : framer_(std::move(framer)), inflater_(is_gzip ? std::make_shared<Inflater>() : nullptr) {}

  kube::WatchFramer framer_;
  std::shared_ptr<Inflater> inflater_;  // shared with a call of feed() that is under way
};

}  // namespace kubefront::watch
