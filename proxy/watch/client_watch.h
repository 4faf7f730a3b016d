#pragma once

#include "proxy/exchange/downstream.h"
#include "proxy/watch/resumable_watch.h"

namespace kubefront::watch {

// The client's side of a watch: which events it gets, and how its response ends.
class ClientWatch final : public http::StreamHandler, private Subscriber {
 public:
  ClientWatch(exchange::Attempt& answered, const http::Head& head, exchange::Downstream& client,
              WorkerState& worker);

 private:
  void on_drained() override { watch_.on_subscriber_drained(); }
  void on_failure(http::Failure failure) override;

  bool on_event(const kube::WatchEvent& event) override;
  void on_bytes(std::string_view bytes) override;
  void on_watch_ended(Ending ending) override;
  size_t unread_bytes() override { return client_.stream().queued(); }

  net::Loop& loop_;
  exchange::Downstream& client_;
  std::unique_ptr<net::Timer> end_timer_;  // few watches ever need it
  TimePoint earliest_end_;
  bool lacks_columns_;
  ResumableWatch watch_;
};

}  // namespace kubefront::watch
