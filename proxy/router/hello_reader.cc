#include "proxy/router/hello_reader.h"

#include <sys/socket.h>

#include <cerrno>

#include "proxy/net/socket.h"

namespace kubefront::router {
namespace {

// Each look reads all again. A PROXY header that comes byte by byte takes up to 107.
constexpr int kMaxLooks = 256;

}  // namespace

class HelloReader::Waiting {
 public:
  Waiting(HelloReader& owner, Descriptor socket)
      : deadline(owner.loop_.now() + kLongestWait),
        owner_(owner),
        socket_(std::move(socket)),
        readable_(owner.loop_, socket_.get(), net::Readiness::For::kReading,
                  Callback::to<&Waiting::look>(this)) {}

  // May destroy it.
  void look() {
    const ssize_t count = recv(socket_.get(), owner_.peeked_.data(), kMaxHelloBytes, MSG_PEEK);
    if (count < 0 && net::would_block(errno)) return readable_.enable(true);
    // Only the client's leaving wakes us with less than we have asked for.
    if (count < awaited_) return leave();
    Hello hello = parse_hello({owner_.peeked_.data(), static_cast<size_t>(count)});
    if (hello.result == Hello::Result::kIncomplete) {
      if (++looks_ < kMaxLooks) return await(static_cast<int>(hello.needed));
      hello.result = Hello::Result::kInvalid;
    }
    if (awaited_ != 1) await(1);
    readable_.enable(false);
    HelloReader& owner = owner_;
    Descriptor socket = std::move(socket_);
    leave();
    owner.on_hello_(std::move(socket), hello);
  }

  const TimePoint deadline;
  std::list<Waiting>::iterator place;

 private:
  // The bytes that we have peeked at would wake us again and again.
  void await(int bytes) {
    awaited_ = bytes;
    setsockopt(socket_.get(), SOL_SOCKET, SO_RCVLOWAT, &bytes, sizeof bytes);
    readable_.enable(true);
  }

  void leave() { owner_.waiting_.erase(place); }

  HelloReader& owner_;
  Descriptor socket_;
  net::Readiness readable_;
  int awaited_ = 1;
  int looks_ = 0;
};

HelloReader::HelloReader(net::Loop& loop, Refusals& refusals, OnHello on_hello)
    : loop_(loop), refusals_(refusals), on_hello_(std::move(on_hello)) {}

HelloReader::~HelloReader() = default;

void HelloReader::add(Descriptor socket) {
  const auto place = waiting_.emplace(waiting_.end(), *this, std::move(socket));
  place->place = place;
  place->look();
}

size_t HelloReader::size() const {
  return waiting_.size();
}

void HelloReader::drop_overdue() {
  while (!waiting_.empty() && waiting_.front().deadline <= loop_.now())
    drop_oldest(Refusal::kHelloTimeout);
}

void HelloReader::drop_oldest(Refusal reason) {
  refusals_.add(reason);
  waiting_.pop_front();
}

}  // namespace kubefront::router
