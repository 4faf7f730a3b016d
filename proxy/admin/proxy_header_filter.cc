#include "proxy/admin/proxy_header_filter.h"

#include "proxy/net/proxy_protocol.h"

namespace kubefront::admin {
namespace {

constexpr size_t kMaxAwaitedHeaders = 32;
constexpr Duration kTimeForAHeader = 10s;

}  // namespace

class ProxyHeaderFilter::Waiting final : public net::Disposable, public SetMember {
 public:
  Waiting(ProxyHeaderFilter& filter, Descriptor socket, Next next)
      : filter_(filter),
        socket_(std::move(socket)),
        next_(std::move(next)),
        readable_(filter.loop_, socket_.get(), net::Readiness::For::kReading,
                  Callback::to<&Waiting::read>(this)),
        deadline_(filter.loop_, Callback::to<&Waiting::leave>(this)),
        since_(filter.loop_.now()) {
    deadline_.start(kTimeForAHeader);
  }

  TimePoint since() const { return since_; }

  void read() {
    using Result = net::ProxyHeader::Result;
    const std::optional<net::ProxyHeader> header = reader_.read(socket_.get());
    if (header && header->result == Result::kIncomplete) return readable_.enable(true);
    leave();
    if (!header || header->result == Result::kInvalid) return;
    next_(std::move(socket_));
  }

  void leave() {
    readable_.enable(false);
    deadline_.stop();
    filter_.loop_.dispose(filter_.waiting_.take(*this));
  }

 private:
  ProxyHeaderFilter& filter_;
  Descriptor socket_;
  Next next_;
  net::ProxyHeaderReader reader_;
  net::Readiness readable_;
  net::Timer deadline_;
  TimePoint since_;
};

ProxyHeaderFilter::ProxyHeaderFilter(net::Loop& loop) : loop_(loop) {}

ProxyHeaderFilter::~ProxyHeaderFilter() = default;

void ProxyHeaderFilter::add(Descriptor socket, Next next) {
  // The oldest makes room, so that nobody can lock a health check out.
  if (waiting_.size() >= kMaxAwaitedHeaders) {
    Waiting* oldest = &waiting_.any();
    waiting_.visit_each([&](Waiting& each) {
      if (each.since() < oldest->since()) oldest = &each;
    });
    oldest->leave();
  }
  waiting_.add(std::make_unique<Waiting>(*this, std::move(socket), std::move(next))).read();
}

}  // namespace kubefront::admin
