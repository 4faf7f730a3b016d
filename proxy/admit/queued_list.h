#pragma once

#include "proxy/admit/list_queue.h"

namespace kubefront::admit {

// One list, or the opening events of one watch. It holds a ticket of the queue, and tells the queue
// whether the response was small.
class QueuedList {
 public:
  QueuedList(net::Loop& loop, ListQueue& queue, const ListKey& key, const Payer& payer)
      : queue_(queue),
        ticket_(queue, {payer, key}),
        lease_(loop, Callback::to<&QueuedList::on_lease_over>(this)) {}

  // As Gate::Ticket::enter().
  bool enter(const Wait* wait = nullptr);

  void note_head(const http::Head& head);
  void note_bytes(size_t bytes);
  // The whole list has come.
  void note_complete();
  // There is nothing more to learn from the response.
  bool is_over() const { return is_over_; }

 private:
  void on_lease_over();
  void note_size(bool is_small);

  ListQueue& queue_;
  ListQueue::Ticket ticket_;
  net::Timer lease_;
  size_t bytes_ = 0;  // as the apiserver had them, before any compression
  bool has_started_ = false;
  bool has_head_ = false;
  bool is_compressed_ = false;
  bool is_over_ = false;
};

}  // namespace kubefront::admit
