#pragma once

#include "proxy/exchange/downstream.h"
#include "proxy/watch/gzip_writer.h"
#include "proxy/watch/watch_sharing.h"

namespace kubefront::watch {

// The client's side of a watch: which events it gets, and how its response ends.
class ClientWatch final : public http::StreamHandler, private Subscriber, private Member {
 public:
  ClientWatch(exchange::Attempt& answered, const http::Head& head, exchange::Downstream& client,
              CacheNotes& caches, WatchSharing& sharing);
  ~ClientWatch() override { stop_sharing(); }

 private:
  void on_drained() override { watch_.on_subscriber_drained(); }
  void on_failure(http::Failure failure) override;

  bool on_event(const kube::WatchEvent& event) override;
  void on_bytes(std::string_view bytes) override;
  void on_watch_ended(Ending ending) override;
  void on_pause() override { seek_cheaper_source(); }
  void on_own_connection_left() override { client_.note_own_connection_left(); }
  void on_new_stream() override;
  void on_backend_left() override;
  size_t unread_bytes() override;
  bool has_followers() const override { return shared != nullptr && shared->is_led_by(*this); }

  ResumableWatch& watch() override { return watch_; }
  size_t queued() override { return client_.stream().queued(); }
  void keep_own_timeout(bool keep) override;

  void seek_cheaper_source();
  void send(std::string_view bytes);
  void end_after(Duration delay);
  void end_now();
  void finish_alone();
  void stop_sharing() { sharing_.withdraw(*this); }
  net::Loop& loop() const { return watch_.route().cluster().loop(); }

  WatchSharing& sharing_;
  exchange::Downstream& client_;
  std::unique_ptr<net::Timer> end_timer_;
  std::unique_ptr<GzipWriter> gzip_;  // if the response is compressed
  TimePoint earliest_end_;
  bool lacks_columns_;
  ResumableWatch watch_;
};

}  // namespace kubefront::watch
