#pragma once

#include "proxy/exchange/attempt.h"
#include "proxy/kube/watch_cursor.h"
#include "proxy/watch/inquiry.h"
#include "proxy/watch/parked_stream.h"
#include "proxy/watch/transitions.h"

namespace kubefront::watch {

inline const MetricBy<upstream::MoveReason> kResumptions(
    "reason", {"watch_resumptions_total", "/watch_resumptions",
               "Watches continued without their clients noticing."});
inline const Metric kWatchesEnded({"watches_ended_total", "/watches_ended",
                                   "Watches ended cleanly because they could not be resumed."});

// Whoever a watch's events are for. Views die with the call.
class Subscriber {
 public:
  enum class Ending : uint8_t {
    kComplete,   // by the apiserver's decision
    kAbandoned,  // it could not be resumed
    kBroken,     // an event is too large even to pass unread
  };

  // False if it has left the event out, and still lacks the columns that a Table's first names.
  virtual bool on_event(const kube::WatchEvent& event) = 0;
  // Bytes that pass unread: an oversized event, or an encoding that we do not know.
  virtual void on_bytes(std::string_view bytes) = 0;
  // Between two pieces of the response, when the watch may be told to follow another.
  virtual void on_pause() = 0;
  // It had a backend connection to itself, and needs that no longer.
  virtual void on_own_connection_left() = 0;
  // What the stream before has shown says nothing of the one that has now been accepted.
  virtual void on_new_stream() = 0;
  // It must look for another backend.
  virtual void on_backend_left() = 0;
  virtual void on_watch_ended(Ending ending) = 0;
  // The backend is held back by this many bytes.
  virtual size_t unread_bytes() = 0;
  // Other clients wait for its events too, so it moves first.
  virtual bool has_followers() const = 0;

 protected:
  ~Subscriber() = default;
};

// The upstream side of a watch. It passes on only whole events and knows the version of the last,
// so when its backend fails it can ask another for the rest. Where that would not be exact, it
// ends. It gives up a stream that works only when another has been accepted.
class ResumableWatch final : private exchange::Attempt::Listener,
                             private route::Paced,
                             private Inquiry::Asker,
                             private kube::WatchFramer::Sink {
 public:
  // Readies a watch request for resumption, and returns the target of its first attempt.
  static std::string prepare(request::RequestInfo& request, const config::Config& config);

  // Takes over `answered`, whose response head is `head`.
  ResumableWatch(exchange::Attempt& answered, const http::Head& head, Subscriber& subscriber,
                 MemoryAccount& memory, CacheNotes& caches);

  void on_subscriber_drained() { attempt_.grant_all_but(subscriber_.unread_bytes()); }
  // The subscriber hears no more.
  void cancel();

  // A watch that proved its token has a backend connection to itself. If many have, it moves.
  void prefer_shared_connection();

  // Gives up its backend, from kStreaming. No event lies between its position and `position`.
  void follow(uint64_t position);
  // Hands the subscriber an event of the watch that it follows.
  void pass_on(const kube::WatchEvent& event);
  // Asks a backend for the rest again, at once or at its turn.
  void stop_following(bool at_once);
  // While it follows.
  void end_in_turn();
  void end(Subscriber::Ending ending);

  State state() const { return state_; }
  const kube::WatchCursor& cursor() const { return cursor_; }
  bool can_resume() const;
  // It streams, and its backend is not suspected of lacking its version.
  bool is_settled() const;
  TimePoint stream_began_at() const { return attempt_.began_at(); }
  bool is_short_of_memory() const;
  std::optional<Duration> time_left() const;
  // Null while it has no backend.
  const upstream::Host* host() const { return attempt_.host(); }
  route::Route& route() const { return attempt_.route(); }
  // Of its present stream. The subscriber gets plain events all the same.
  bool is_compressed() const { return reader_ && reader_->is_compressed(); }
  size_t content_type_hash() const { return content_type_hash_; }

 private:
  // The search for a backend. It lasts until one has sent an event that is no refusal.
  struct Move {
    net::Timer timeout;                          // of the state
    std::optional<upstream::MoveReason> reason;  // until the resumption is counted
    uint64_t tried = 0;
    std::optional<unsigned> preferred;
    std::optional<TimePoint> deadline;  // runs from the first turn
    std::string withheld_error;         // an ERROR event, while other backends may do better
    bool is_denied = false;  // a backend has refused the credential, so this round is the last
  };

  void fire(Event event);
  void enter_leaving();
  void enter_resuming();
  void give_up();
  void drop_attempt();

  // These find the event in what the backend, the pacer and the clock report.
  void on_stream() override;
  void on_response_head(http::Head& head, bool end) override;
  void on_response_data(std::string_view bytes) override;
  void on_response_end() override;
  void on_attempt_failed(http::Failure failure) override;
  void on_eviction(upstream::MoveReason reason) override;
  bool on_event(const kube::WatchEvent& event) override;
  bool on_oversized(std::string_view piece, bool last) override;
  void on_turn() override;
  void on_timeout();

  void inquire(Inquiry::Question question, Duration delay);
  void drop_inquiry();
  void on_fresh_position(const kube::WatchEvent* bookmark, TimePoint as_of) override;
  void on_version_lacking(const kube::WatchEvent& error) override;
  void on_nothing_learnt() override;

  void accept_stream();
  void park();
  bool unpark();
  void stay_a_while();

  void begin_move(std::optional<upstream::MoveReason> reason = {});
  void lose_backend(upstream::MoveReason reason);
  void ask_another(Event event);
  // Both ask the same backend. The second keeps the present stream meanwhile.
  void ask_again();
  void renew_stream();
  void note_life();
  void advance(const kube::WatchEvent& event);

  bool has_needless_connection() const;
  bool should_leave(upstream::MoveReason reason) const;
  bool parks_for(upstream::MoveReason reason) const;
  bool needs_refresh() const;
  route::ClusterView& cluster() const { return attempt_.route().cluster(); }
  const request::RequestInfo& request() const { return attempt_.route().request(); }
  TimePoint now() const { return cluster().loop().now(); }

  Subscriber& subscriber_;
  MemoryCharge partial_event_;
  CacheNotes& caches_;
  exchange::Attempt attempt_;
  kube::WatchCursor cursor_;
  std::optional<EventReader> reader_;  // none if we cannot read the encoding
  std::unique_ptr<Move> move_;
  std::unique_ptr<ParkedStream> parked_;
  std::unique_ptr<Inquiry> inquiry_;
  size_t content_type_hash_;
  TimePoint position_as_of_;          // no backend that was up by then can lack our position
  TimePoint stays_until_ = kLongAgo;  // after a move or an inquiry that has failed
  uint32_t oversized_bytes_ = 0;      // of the event that is passing unread
  State state_ = State::kStreaming;
  uint8_t failures_ = 0;  // of those, in a row
  bool is_continuation_ = false;
  upstream::MoveReason leaving_for_{};  // in kLeaving
  bool attempt_had_event_ = false;
  bool parked_had_event_ = false;
  bool has_spent_columns_ = false;  // a Table's, on a bookmark that the client was not shown
};

}  // namespace kubefront::watch
