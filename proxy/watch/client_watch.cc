#include "proxy/watch/client_watch.h"

namespace kubefront::watch {
namespace {

// An informer relists after a watch that ends within a second, with no event.
constexpr Duration kShortestWatch = 1500ms;

}  // namespace

ClientWatch::ClientWatch(exchange::Attempt& answered, const http::Head& head,
                         exchange::Downstream& client, WorkerState& worker)
    : loop_(answered.route().cluster().loop()),
      client_(client),
      earliest_end_(answered.route().request().received_at + kShortestWatch),
      watch_(answered, head, *this, client.memory(), worker) {
  lacks_columns_ = watch_.cursor().wants_table();
}

bool ClientWatch::on_event(const kube::WatchEvent& event) {
  if (event.ends_initial_events) {
    earliest_end_ = loop_.now() + kShortestWatch;
    client_.note_initial_events_end();
  }
  if (event.type == kube::EventType::kBookmark && !watch_.cursor().client_wants_bookmarks()) {
    return !lacks_columns_;
  }
  on_bytes(event.bytes);
  return true;
}

void ClientWatch::on_bytes(std::string_view bytes) {
  lacks_columns_ = false;
  client_.send_data(bytes);
}

// A clean end makes an informer watch again from its last version, without a relist.
void ClientWatch::on_watch_ended(Ending ending) {
  switch (ending) {
    case Ending::kComplete: return client_.end();
    case Ending::kAbandoned:
      end_timer_ =
          std::make_unique<net::Timer>(loop_, Callback::to<&exchange::Downstream::end>(&client_));
      return end_timer_->start(earliest_end_ - loop_.now());
    case Ending::kBroken: return client_.abort();
  }
}

void ClientWatch::on_failure(http::Failure /*failure*/) {
  end_timer_.reset();
  watch_.cancel();
}

}  // namespace kubefront::watch
