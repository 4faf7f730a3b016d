#include "proxy/net/relay.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <utility>

#include "proxy/net/descriptor_budget.h"
#include "proxy/net/socket.h"
#include "proxy/net/tunnel.h"
#include "tls/loop_guard.h"

namespace kubefront::net {
namespace {

constexpr size_t kCopySize = 32 * size_t{1024};
constexpr int kPipeSize = 1024 * 1024;

}  // namespace

struct Relay::Pipe {
  Descriptor out;
  Descriptor in;

  // Null when descriptors or pipe pages have run out; the caller then copies.
  static std::unique_ptr<Pipe> open() {
    if (!has_descriptor_for(DescriptorUse::kOptional)) return nullptr;
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) return nullptr;
    auto pipe = std::make_unique<Pipe>(Pipe{Descriptor(ends[0]), Descriptor(ends[1])});
    return fcntl(ends[0], F_SETPIPE_SZ, kPipeSize) > 0 ? std::move(pipe) : nullptr;
  }
};

Relay::Relay(Loop& loop, int client, int server, Callback on_finished)
    : loop_(loop),
      forward_(*this, client, server, true),
      backward_(*this, server, client, false),
      half_closed_(loop, Callback::to<&Relay::on_half_closed_timer>(this)),
      on_finished_(on_finished),
      last_transfer_(loop.now()) {}

Relay::~Relay() = default;

void Relay::stop() {
  forward_.stop();
  backward_.stop();
  half_closed_.stop();
}

void Relay::on_direction_ended() {
  if (forward_.ended() && backward_.ended()) return finish();
  half_closed_.start(kHalfClosedSilence);
}

void Relay::on_half_closed_timer() {
  if (loop_.now() - last_transfer_ >= kHalfClosedSilence) return finish();
  half_closed_.start(kHalfClosedSilence);
}

void Relay::finish() {
  stop();
  on_finished_();
}

Relay::Direction::Direction(Relay& relay, int from, int to, bool awaits_hello)
    : relay_(relay),
      from_(from),
      to_(to),
      readable_(relay.loop_, from, Readiness::For::kReading,
                Callback::to<&Direction::on_readable>(this)),
      writable_(relay.loop_, to, Readiness::For::kWriting,
                Callback::to<&Direction::send_unsent>(this)),
      awaits_hello_(awaits_hello) {
  readable_.enable(true);
}

Relay::Direction::~Direction() = default;

std::unique_ptr<Relay::Pipe>& Relay::Direction::spare_pipe() {
  thread_local std::unique_ptr<Pipe> spare;
  return spare;
}

void Relay::Direction::stop() {
  readable_.enable(false);
  writable_.enable(false);
}

void Relay::Direction::on_readable() {
  if (bulk_ && !spare_pipe()) spare_pipe() = Pipe::open();
  const ssize_t count = bulk_ && spare_pipe() ? splice_in() : copy_in();
  if (count < 0) {
    if (!would_block(errno)) relay_.finish();
  } else if (count == 0) {
    ended_ = true;
    readable_.enable(false);
    shutdown(to_, SHUT_WR);
    relay_.on_direction_ended();
  } else {
    bulk_ = static_cast<size_t>(count) >= (bulk_ ? kCopySize / 8 : kCopySize / 2);
    relay_.last_transfer_ = relay_.loop_.now();
    if (has_unsent()) send_unsent();
  }
}

ssize_t Relay::Direction::copy_in() {
  std::array<char, kCopySize> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  const ssize_t count = recv(from_, buffer.data(), buffer.size(), 0);
  if (count > 0) {
    const std::string_view bytes(buffer.data(), static_cast<size_t>(count));
    if (std::exchange(awaits_hello_, false) && tls::bars_passthrough(bytes)) {
      send(from_, tls::kLoopAlert.data(), tls::kLoopAlert.size(), MSG_NOSIGNAL);
      errno = ELOOP;
      return -1;
    }
    const ssize_t sent = send(to_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    unsent_.append(bytes.substr(static_cast<size_t>(std::max<ssize_t>(sent, 0))));
  }
  return count;
}

ssize_t Relay::Direction::splice_in() {
  const ssize_t count =
      splice(from_, nullptr, spare_pipe()->in.get(), nullptr, kPipeSize, SPLICE_F_NONBLOCK);
  if (count > 0) {
    pipe_ = std::move(spare_pipe());
    piped_ = static_cast<size_t>(count);
  }
  return count;
}

void Relay::Direction::send_unsent() {
  while (has_unsent()) {
    const ssize_t sent =
        pipe_ ? splice(pipe_->out.get(), nullptr, to_, nullptr, piped_, SPLICE_F_NONBLOCK)
              : send(to_, unsent_.front().data(), unsent_.front().size(), MSG_NOSIGNAL);
    if (sent < 0 && !would_block(errno)) return relay_.finish();
    if (sent <= 0) break;
    if (pipe_) {
      piped_ -= static_cast<size_t>(sent);
    } else {
      unsent_.consume(static_cast<size_t>(sent));
    }
    relay_.last_transfer_ = relay_.loop_.now();
  }
  if (pipe_ && piped_ == 0) spare_pipe() = std::move(pipe_);
  writable_.enable(has_unsent());
  readable_.enable(!has_unsent());
}

}  // namespace kubefront::net
