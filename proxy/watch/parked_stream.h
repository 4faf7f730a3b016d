#pragma once

#include <string>

#include "proxy/base/memory_account.h"
#include "proxy/exchange/attempt.h"
#include "proxy/watch/event_reader.h"

namespace kubefront::watch {

// A watch's working stream, set aside until its replacement has been accepted. It grants the
// backend nothing, so what it holds is bounded by the stream's window.
class ParkedStream final : private exchange::Attempt::Listener {
 public:
  // Takes over `stream`, and keeps a copy of its reader.
  ParkedStream(exchange::Attempt& stream, EventReader reader, MemoryAccount& memory)
      : attempt_(stream, *this), reader_(std::move(reader)), charge_(memory) {
    charge_.set(reader_.memory());
    if (!upstream::is_shared(attempt_.pool().kind)) counted_on_ = attempt_.host()->status().backend;
    if (counted_on_) ++counted_on_->parked_watch_connections;
  }
  ParkedStream(const ParkedStream&) = delete;
  ParkedStream& operator=(const ParkedStream&) = delete;
  ~ParkedStream() {
    attempt_.cancel();
    if (counted_on_) --counted_on_->parked_watch_connections;
  }

  bool is_open() const { return attempt_.stream() != nullptr; }
  // Only while it is open. Returns what has arrived.
  std::string hand_back(exchange::Attempt& stream, EventReader& reader) {
    stream.take_over(attempt_);
    reader = std::move(reader_);
    return std::move(unread_);
  }

 private:
  void on_response_data(std::string_view bytes) override {
    unread_ += bytes;
    charge_.set(reader_.memory() + unread_.size());
  }
  void on_response_end() override { attempt_.cancel(); }
  void on_attempt_failed(http::Failure /*failure*/) override { attempt_.cancel(); }

  exchange::Attempt attempt_;
  std::shared_ptr<upstream::Backend> counted_on_;
  EventReader reader_;
  std::string unread_;
  MemoryCharge charge_;
};

}  // namespace kubefront::watch
