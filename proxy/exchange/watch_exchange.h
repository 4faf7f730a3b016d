#pragma once

#include <optional>
#include <string>

#include "proxy/exchange/exchange.h"
#include "proxy/kube/watch_cursor.h"

namespace kubefront::exchange {

// A watch. It forwards only whole events and knows the version of the last, so when its backend
// fails it can ask another for the rest and append that to the same response. Where that would not
// be exact, it ends the response cleanly, which makes an informer watch again without a relist.
class WatchExchange final : public Exchange, private Paced, private kube::WatchFramer::Sink {
 public:
  explicit WatchExchange(const Request& request);

 private:
  // What the events in the last piece of the response call for.
  enum class Outcome : uint8_t { kCarryOn, kAskAnother, kAskAgain, kAbort };

  void on_stream(http::Stream& upstream) override;
  void on_response_head(http::Head& head, bool end) override;
  void on_response_data(std::string_view bytes) override;
  void on_response_end() override;
  void on_attempt_failed(http::Failure failure) override;
  void on_eviction(observe::MoveReason reason) override;
  void on_timer() override;
  void finish() override;

  bool on_event(const kube::WatchEvent& event) override;
  bool on_oversized(std::string_view piece, bool last) override;
  void on_turn() override;

  void begin_response(const http::Head& head);
  void continue_response(const http::Head& head);
  void start_framing(std::string_view content_type);
  void account_for_partial_event(size_t bytes);

  bool can_resume();
  bool needs_refresh(const upstream::Pool& pool) const;
  bool should_leave(observe::MoveReason reason);
  void lose_backend(observe::MoveReason reason);
  void leave_attempt();
  void resume(std::optional<unsigned> same_backend = std::nullopt);
  void ask_another();
  void end_cleanly();
  std::optional<Duration> time_left() const;

  kube::WatchCursor cursor_;
  std::optional<kube::WatchFramer> framer_;  // none if we cannot read the encoding
  std::string withheld_error_;               // an ERROR event, while other backends may do better
  size_t content_type_hash_ = 0;
  TimePoint position_as_of_;  // no backend that was up by then can lack our position
  TimePoint earliest_end_;
  std::optional<TimePoint> give_up_at_;  // while a move is under way
  std::optional<observe::MoveReason> moving_for_;
  uint32_t partial_event_bytes_ = 0;
  uint32_t oversized_bytes_ = 0;  // of the event that is passing unread
  Outcome outcome_ = Outcome::kCarryOn;
  bool streaming_ = false;  // the client has our 200
  bool resumed_ = false;
  bool attempt_had_event_ = false;
  bool forwarded_any_ = false;
  bool refreshing_ = false;
  bool ending_ = false;
};

}  // namespace kubefront::exchange
