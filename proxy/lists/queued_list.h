#pragma once

#include "proxy/lists/get_latency.h"
#include "proxy/lists/list_queue.h"
#include "proxy/request/verdict.h"

namespace kubefront::lists {

// One list, or the opening events of one watch: it waits for its turn, and then tells the queue
// what the response cost.
class QueuedList final : public net::Disposable {
 public:
  struct Context {
    net::Loop& loop;
    ListQueue& queue;
    GetLatency get_latency;
  };

  class Owner {
   public:
    virtual http::Stream& stream() = 0;
    // After start() has said Suspend.
    virtual void resume(const request::Verdict& verdict) = 0;
    // It has begun to wait among its caller's lists. The owner may release it instead.
    virtual void on_list_queued() = 0;
    // It has left the queue by itself.
    virtual void on_list_over() = 0;

   protected:
    ~Owner() = default;
  };

  QueuedList(Context& context, const ListKey& key, ClientId caller, Owner& owner);
  ~QueuedList() override { release(); }

  request::Verdict start();

  void note_head(const http::Head& head);
  void note_bytes(size_t bytes);
  // The whole list has come.
  void note_complete();
  void release();

 private:
  enum class Phase : uint8_t { kWaiting, kStarted, kLingering, kOver };

  ListQueue::Answer try_start();
  void on_timer();
  void try_again();
  void check_progress();
  bool was_slow() const;
  void end();
  TimePoint now() const { return context_.loop.now(); }

  Context& context_;
  Owner& owner_;
  ListQueue::Entry entry_;
  net::Timer timer_;
  TimePoint since_;  // when it began to wait, and then when it started
  std::optional<Duration> until_head_;
  size_t bytes_ = 0;  // as the apiserver had them, before any compression
  size_t bytes_at_check_ = 0;
  const ListKey::Kind kind_;
  Phase phase_ = Phase::kWaiting;
  uint8_t backlogged_checks_ = 0;
  uint8_t quiet_checks_ = 0;
  bool is_compressed_ = false;
  bool was_queued_ = false;
};

}  // namespace kubefront::lists
