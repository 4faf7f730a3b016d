#pragma once

#include "proxy/exchange/attempt.h"
#include "proxy/kube/watch_cursor.h"
#include "proxy/watch/cache_notes.h"
#include "proxy/watch/event_reader.h"

namespace kubefront::watch {

// A short request beside a quiet watch, to the same backend and with the same credential. Whatever
// becomes of it, the watch keeps its stream.
class Inquiry final : public net::Disposable,
                      private exchange::Attempt::Listener,
                      private route::Paced,
                      private kube::WatchFramer::Sink {
 public:
  enum class Question : uint8_t {
    kBookmark,  // for a position that backends which have restarted can continue from
    kHistory,   // whether the backend has the watch's version at all, as it has not after a restore
  };

  // It hears one of these, and then cancels the inquiry.
  class Asker {
   public:
    // `bookmark` is null if the version has not moved since the inquiry began.
    virtual void on_fresh_position(const kube::WatchEvent* bookmark, TimePoint as_of) = 0;
    virtual void on_version_lacking(const kube::WatchEvent& error) = 0;
    virtual void on_nothing_learnt() = 0;

   protected:
    ~Asker() = default;
  };

  // It waits for `delay`, and then for its turn. The asker cancels it if `watch` has an event.
  Inquiry(Question question, Duration delay, const exchange::Attempt& watch,
          const kube::WatchCursor& cursor, CacheNotes& caches, Asker& asker);

  Question question() const { return question_; }
  // Nothing of the watch is used after this.
  void cancel();

 private:
  void on_timer();
  void on_turn() override;
  void on_stream() override;
  void on_response_head(http::Head& head, bool end) override;
  void on_response_data(std::string_view bytes) override;
  void on_response_end() override;
  void on_attempt_failed(http::Failure /*failure*/) override { asker_.on_nothing_learnt(); }
  bool on_event(const kube::WatchEvent& event) override;
  bool on_oversized(std::string_view piece, bool last) override;
  void note_reached();

  const request::RequestInfo& request() const { return attempt_.route().request(); }

  const Question question_;
  upstream::Host& host_;  // the watch keeps it in use
  const kube::WatchCursor& cursor_;
  CacheNotes& caches_;
  Asker& asker_;
  exchange::Attempt attempt_;
  net::Timer timer_;
  std::optional<EventReader> reader_;
  bool is_catching_up_ = false;
};

}  // namespace kubefront::watch
