#include "proxy/watch/inquiry.h"

#include "proxy/route/steering.h"

namespace kubefront::watch {
namespace {

// The apiserver sends a bookmark 2 s before a watch's timeout, so this one fetches one at once.
constexpr int64_t kBookmarkTimeoutSeconds = 3;
// An apiserver waits 3 s for a version that it lacks.
constexpr Duration kTimeForAnInquiry = 6s;
// Bookmarks and errors are small.
constexpr size_t kLargestAnswer = 16 * size_t{1024};

}  // namespace

Inquiry::Inquiry(Question question, Duration delay, const exchange::Attempt& watch,
                 const kube::WatchCursor& cursor, CacheNotes& caches, Asker& asker)
    : question_(question),
      host_(*watch.host()),
      cursor_(cursor),
      caches_(caches),
      asker_(asker),
      attempt_(watch.route(), *this),
      timer_(watch.route().cluster().loop(), Callback::to<&Inquiry::on_timer>(this)) {
  timer_.start(delay);
}

void Inquiry::on_timer() {
  if (attempt_.host() != nullptr) return asker_.on_nothing_learnt();
  // First those that cannot recover by themselves: an informer asks for bookmarks.
  attempt_.route().cluster().pacer().enqueue(*this, route::Urgency::kPrecaution,
                                             !cursor_.client_wants_bookmarks());
}

void Inquiry::on_turn() {
  const bool is_answered = question_ == Question::kHistory &&
                           caches_.reached(host_, request().kind) >= cursor_.position();
  if (is_answered || !request().caller->is_unchanged() ||
      !route::may_be_accepted_elsewhere(request()))
    return asker_.on_nothing_learnt();
  timer_.start(kTimeForAnInquiry);
  attempt_.begin(host_);
}

// A catch-up may come first, so that the bookmark is recent. Only its response head is read.
void Inquiry::on_stream() {
  const std::string_view target = request().head.target();
  if (question_ == Question::kHistory)
    return attempt_.send_head(kube::catch_up_target(target, cursor_.position()));
  is_catching_up_ =
      !is_catching_up_ &&
      caches_.take_catch_up_turn(host_, request().kind, attempt_.route().cluster().loop().now());
  attempt_.send_head(is_catching_up_ ? kube::catch_up_target(target)
                                     : cursor_.target_for(target, kBookmarkTimeoutSeconds));
}

void Inquiry::on_response_head(http::Head& head, bool /*end*/) {
  // Whatever the status: an apiserver without WatchList refuses, and may have a bookmark anyway.
  if (is_catching_up_) return on_turn();
  if (head.status == 200) reader_ = EventReader::of(request().head, head, kLargestAnswer);
  if (reader_) return;
  // An apiserver without WatchList cannot be asked, so others need not try.
  if (head.status == 422) note_reached();
  asker_.on_nothing_learnt();
}

void Inquiry::on_response_data(std::string_view bytes) {
  attempt_.grant_all_but(0);
  if (!reader_->feed(bytes, *this)) asker_.on_nothing_learnt();
}

// No bookmark comes unless the version has moved, so the attempt itself is the proof.
void Inquiry::on_response_end() {
  if (question_ == Question::kHistory) return asker_.on_nothing_learnt();
  asker_.on_fresh_position(nullptr, attempt_.began_at());
}

bool Inquiry::on_event(const kube::WatchEvent& event) {
  if (question_ == Question::kBookmark && event.type == kube::EventType::kBookmark) {
    asker_.on_fresh_position(&event, attempt_.began_at());
  } else if (question_ == Question::kHistory && event.error_code == 504) {
    asker_.on_version_lacking(event);
  } else {
    note_reached();
    asker_.on_nothing_learnt();
  }
  return false;
}

bool Inquiry::on_oversized(std::string_view /*piece*/, bool /*last*/) {
  return on_event({});
}

void Inquiry::note_reached() {
  if (question_ != Question::kHistory) return;
  uint64_t& reached = caches_.reached(host_, request().kind);
  reached = std::max(reached, cursor_.position());
}

void Inquiry::cancel() {
  Paced::unlink();
  timer_.stop();
  attempt_.cancel();
}

}  // namespace kubefront::watch
