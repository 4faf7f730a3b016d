#pragma once

#include "proxy/exchange/exchange.h"
#include "proxy/pipeline/pipeline.h"

namespace kubefront::pipeline {

// One request, from its head to the end of its response:
//
//   identify -> admit -> route -> exchange -> (watch or tunnel)
//
// The client's stream owns it.
class ClientRequest final : public http::StreamHandler,
                            public ListHook<ClientRequest>,
                            private exchange::Downstream {
 public:
  ClientRequest(Pipeline& pipeline, Client& client, http::Stream& stream, http::Head&& head,
                bool end);

  // Takes it as far as it can go at once.
  void start();
  // Ends it if the rules no longer allow it.
  void reconsider();
  // Has its token reviewed if that is due, and acts on what is new. False if the pace allows no
  // review now.
  bool follow_token();
  // Ends it if it has no deadline, and its certificate's CA has been dropped.
  void end_if_distrusted();
  const request::RequestInfo& info() const { return request_; }

 private:
  void identify();
  void admit();
  void route();

  // From the client.
  void on_data(std::string_view bytes) override;
  void on_end() override { producer_->on_end(); }
  void on_drained() override { producer_->on_drained(); }
  void on_failure(http::Failure /*failure*/) override { finish(); }
  void on_half_close() override;

  // To the client.
  http::Stream& stream() override { return stream_; }
  MemoryAccount& memory() override { return client_.quota.memory; }
  void note_sent_to(const upstream::Host& host) override;
  void count_bytes(size_t from_client, size_t to_client) override;
  void send_head(const http::Head& head, bool end, exchange::Attempt& source) override;
  void note_initial_events_end() override { admission_.note_list_complete(); }
  void note_own_connection_left() override { admission_.release_connection(); }
  void reply(const request::LocalReply& reply) override;
  void end() override;
  void abort() override;

  template <class Producer>
  Producer& hand_over(std::unique_ptr<Producer> next);
  void record_wait();
  void finish();
  net::Loop& loop() const { return pipeline_.cluster_.loop(); }
  std::chrono::microseconds age() const;

  Pipeline& pipeline_;
  Client& client_;
  http::Stream& stream_;
  request::RequestInfo request_;
  admit::Admission admission_;
  route::Route route_;
  std::unique_ptr<http::StreamHandler> producer_;  // of the response; at first an Exchange
  observe::RequestRecord record_;
  // The review of its token that it was last judged by.
  TimePoint judged_at_ = kLongAgo;
  request::Naming judged_naming_{};
  bool head_sent_ = false;
  bool is_watching_ = false;
};

}  // namespace kubefront::pipeline
