#include "proxy/admit/queued_list.h"

namespace kubefront::admit {
namespace {

constexpr size_t kLargeBytes = 512 * size_t{1024};
constexpr size_t kUsualCompression = 16;
// A list that takes longer waits for its client or for another server, and gives its ticket up.
constexpr Duration kLease = 3s;
// Nothing may mark the end of a watch's opening events, so they count as over by then.
constexpr Duration kOpeningEvents = 1s;

}  // namespace

bool QueuedList::enter(const Wait* wait) {
  if (!has_started_ && (has_started_ = ticket_.enter(wait))) lease_.start(kLease);
  return has_started_;
}

void QueuedList::note_head(const http::Head& head) {
  is_over_ = head.status != 200;
  has_head_ = true;
  is_compressed_ = !head.get(http::Name::kContentEncoding).empty();
  if (ticket_.need().key.is_watch) lease_.start(kOpeningEvents);
}

void QueuedList::note_bytes(size_t bytes) {
  const bool was_large = bytes_ >= kLargeBytes;
  bytes_ += bytes * (is_compressed_ ? kUsualCompression : 1);
  if (!was_large && bytes_ >= kLargeBytes) note_size(false);
}

void QueuedList::note_complete() {
  if (!std::exchange(is_over_, true) && bytes_ < kLargeBytes) note_size(true);
  ticket_.leave();
}

void QueuedList::on_lease_over() {
  if (has_head_ && ticket_.need().key.is_watch) return note_complete();
  ticket_.leave();
}

void QueuedList::note_size(bool is_small) {
  const ListAllowance::Need& need = ticket_.need();
  if (is_small == (need.way == ListAllowance::Need::Way::kSmall)) return;
  queue_.change([&](ListAllowance& lists) { lists.note_size(need.key, is_small); });
}

}  // namespace kubefront::admit
