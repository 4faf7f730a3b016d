#include "proxy/upstream/lane.h"

#include <cerrno>

#include "proxy/upstream/pool.h"

namespace kubefront::upstream {
namespace {

constexpr size_t kMaxDialing = 8;
constexpr size_t kUsualStreamLimit = 100;

// Beyond this many connections, short HTTP/1.1 requests queue while the queue keeps moving, so
// that a burst of them does not become a burst of handshakes.
constexpr size_t kSerialLinks = 16;
constexpr Duration kStuck = 100ms;
constexpr Duration kMaxWait = 1s;

// Well under the apiserver's 90 s, so that its close never races a request of ours.
constexpr Duration kMaxIdle = 45s;
// What a crowd of clients needed goes soon after them.
constexpr size_t kLinksWorthKeeping = 4;
constexpr Duration kMaxIdleInACrowd = 5s;

}  // namespace

Lane::Lane(const Environment& environment, Pool& pool, LaneId id)
    : environment_(environment),
      pool_(pool),
      id_(id),
      serve_soon_(Callback::to<&Lane::serve_waiting>(this)),
      serve_later_(environment.loop, Callback::to<&Lane::serve_waiting>(this)),
      multiplexed_(is_shared(id.kind)) {}

void Lane::serve(Waiter& waiter) {
  if (Link* link = waiting_.empty() ? find_spare() : nullptr) return waiter.on_link(*link);
  waiter.waiting_since = environment_.loop.now();
  waiting_.push_back(waiter);
  environment_.loop.defer(serve_soon_);
}

void Lane::sweep() {
  const size_t worth_keeping = multiplexed_ ? kLinksWorthKeeping : kSerialLinks;
  links_.visit_each([&](Link& link) {
    link.check_liveness(links_.size() > worth_keeping ? kMaxIdleInACrowd : kMaxIdle);
  });
}

Link* Lane::find_spare() {
  while (!spare_.empty() && !spare_.front().has_spare_stream()) spare_.pop_front();
  return spare_.empty() ? nullptr : &spare_.front();
}

void Lane::serve_waiting() {
  while (!waiting_.empty()) {
    Link* link = find_spare();
    if (link == nullptr) return open_links();
    Waiter& waiter = waiting_.front();
    waiting_.pop_front();
    last_served_ = environment_.loop.now();
    waiter.on_link(*link);
  }
}

void Lane::open_links() {
  const size_t per_link = multiplexed_ ? kUsualStreamLimit : 1;
  size_t waiters = 0;
  for (auto it = waiting_.begin(); it != waiting_.end() && waiters < kMaxDialing * per_link; ++it) {
    ++waiters;
  }
  while (dialing_ * per_link < waiters) {
    if (should_wait_for_reuse()) return serve_later_.start(kStuck);
    Link::Owner& owner = *this;
    links_.add(std::make_unique<Link>(environment_, pool_.standing().backend, id_.credential,
                                      is_shared(id_.kind), owner));
    ++dialing_;
    ++pool_.stats().connections_opened;
  }
}

bool Lane::should_wait_for_reuse() {
  const TimePoint now = environment_.loop.now();
  return id_.kind == LaneId::Kind::kSerial && links_.size() >= kSerialLinks &&
         now - last_served_ < kStuck && now - waiting_.front().waiting_since < kMaxWait;
}

void Lane::on_link_capacity(Link& link) {
  if (!link.established()) {
    --dialing_;
    multiplexed_ = link.multiplexed();
  }
  // The latest HTTP/1.1 connection is used first, which lets the others go idle and close.
  if (!link.is_linked()) multiplexed_ ? spare_.push_back(link) : spare_.push_front(link);
  if (!waiting_.empty()) environment_.loop.defer(serve_soon_);
}

void Lane::on_link_closed(Link& link, int error, std::string_view /*reason*/) {
  environment_.loop.dispose(links_.take(link));
  if (!link.established()) --dialing_;
  if (link.established() || error == ECANCELED) {
    if (!waiting_.empty()) environment_.loop.defer(serve_soon_);
    return;
  }
  pool_.note_dial_failure(error);
  IntrusiveList<Waiter> failed;
  failed.swap(waiting_);
  while (!failed.empty()) {
    Waiter& waiter = failed.front();
    failed.pop_front();
    waiter.on_unreachable();
  }
}

}  // namespace kubefront::upstream
