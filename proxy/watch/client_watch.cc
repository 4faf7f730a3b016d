#include "proxy/watch/client_watch.h"

#include "proxy/watch/joining.h"

namespace kubefront::watch {
namespace {

// An informer relists after a watch that ends within a second, with no event.
constexpr Duration kShortestWatch = 1500ms;

}  // namespace

ClientWatch::ClientWatch(exchange::Attempt& answered, const http::Head& head,
                         exchange::Downstream& client, CacheNotes& caches, WatchSharing& sharing)
    : sharing_(sharing),
      client_(client),
      earliest_end_(answered.route().request().received_at + kShortestWatch),
      watch_(answered, head, *this, client.memory(), caches) {
  lacks_columns_ = watch_.cursor().wants_table();
  if (watch_.is_compressed()) gzip_ = std::make_unique<GzipWriter>(loop(), client);
  seek_cheaper_source();
}

bool ClientWatch::on_event(const kube::WatchEvent& event) {
  const bool is_bookmark = event.type == kube::EventType::kBookmark;
  if (has_followers()) shared->publish(event);
  if (shared == nullptr && position() == 0) stop_sharing();
  if (!is_bookmark) {
    last_change = position();
    has_seen_change = true;
  }
  if (event.ends_initial_events) {
    earliest_end_ = loop().now() + kShortestWatch;
    client_.note_initial_events_end();
  }
  if (is_bookmark && !watch_.cursor().client_wants_bookmarks()) return !lacks_columns_;
  send(event.bytes);
  return true;
}

void ClientWatch::on_bytes(std::string_view bytes) {
  if (bytes.empty()) return;
  if (has_followers()) shared->dissolve(Fallback::kUnshareable);
  stop_sharing();
  send(bytes);
}

void ClientWatch::send(std::string_view bytes) {
  lacks_columns_ = false;
  gzip_ ? gzip_->write(bytes) : client_.send_data(bytes);
}

void ClientWatch::seek_cheaper_source() {
  if (shared == nullptr) sharing_.offer(*this);
  if (shared == nullptr && !is_waiting()) watch_.prefer_shared_connection();
}

void ClientWatch::on_new_stream() {
  if (has_followers()) shared->note_new_stream();
  start_waiting();
  if (shared == nullptr) sharing_.offer(*this);
}

void ClientWatch::on_backend_left() {
  if (has_followers()) shared->note_upstream_change();
}

// A leader's own client holds nobody up: if it is slow, another leads.
size_t ClientWatch::unread_bytes() {
  return has_followers() ? shared->backlog() : queued();
}

void ClientWatch::keep_own_timeout(bool keep) {
  if (!keep) return end_timer_.reset();
  const Duration left = watch_.time_left().value_or(0s);
  if (!watch_.cursor().client_wants_bookmarks()) return end_after(left);
  end_timer_ = std::make_unique<net::Timer>(loop(), Callback::to<&ClientWatch::finish_alone>(this));
  end_timer_->start(left - kLastSecondsAlone);
}

// Only an apiserver can send the bookmark that comes before a timeout.
void ClientWatch::finish_alone() {
  end_after(watch_.time_left().value_or(0s));
  stop_sharing();
  watch_.stop_following(true);
}

void ClientWatch::end_after(Duration delay) {
  end_timer_ = std::make_unique<net::Timer>(loop(), Callback::to<&ClientWatch::end_now>(this));
  end_timer_->start(delay);
}

void ClientWatch::end_now() {
  if (gzip_) gzip_->flush();
  client_.end();
}

// A clean end makes an informer watch again from its last version, without a relist.
void ClientWatch::on_watch_ended(Ending ending) {
  stop_sharing();
  switch (ending) {
    case Ending::kComplete: return end_now();
    case Ending::kAbandoned: return end_after(earliest_end_ - loop().now());
    case Ending::kBroken: return client_.abort();
  }
}

void ClientWatch::on_failure(http::Failure /*failure*/) {
  end_timer_.reset();
  gzip_.reset();
  stop_sharing();
  watch_.cancel();
}

}  // namespace kubefront::watch
