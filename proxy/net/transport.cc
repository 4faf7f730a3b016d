#include "proxy/net/transport.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "proxy/net/socket.h"

namespace kubefront::net {
namespace {

constexpr size_t kReadSize = 128 * size_t{1024};
// A peer can make TLS itself answer, and never read those answers.
constexpr size_t kMaxUnsent = 4 * size_t{1024} * 1024;

// One transport runs at a time, so a thread's transports share their working space.
struct Scratch {
  std::array<char, kReadSize> received;
  std::array<char, kReadSize + 2 * tls::kMaxRecordPlaintext> plaintext;
  tls::WireBuffer outgoing;
};

Scratch& scratch() {
  thread_local const auto instance = std::make_unique_for_overwrite<Scratch>();
  return *instance;
}

}  // namespace

Transport::Transport(Loop& loop, Descriptor socket, std::unique_ptr<tls::Engine> tls,
                     MemoryBudget* budget)
    : loop_(loop),
      socket_(std::move(socket)),
      tls_(std::move(tls)),
      readable_(loop, fd(), Readiness::For::kReading, Callback::to<&Transport::on_readable>(this)),
      writable_(loop, fd(), Readiness::For::kWriting, Callback::to<&Transport::flush>(this)),
      flush_(Callback::to<&Transport::flush>(this)),
      memory_(budget) {
  readable_.enable(true);
}

void Transport::start_tls_client() {
  tls_->receive({}, scratch().plaintext, scratch().outgoing);
  keep_tls_output();
}

// Most pauses end within the turn, so the kernel is told only if it reports input during one.
void Transport::pause_reading(bool paused) {
  paused_ = paused;
  if (!paused && !input_ended_ && is_open()) readable_.enable(true);
}

void Transport::on_readable() {
  if (!paused_) return read_now();
  readable_.enable(false);
  handler_->on_input_waiting();
}

void Transport::read_now() {
  char* buffer = scratch().received.data();
  const ssize_t count = recv(fd(), buffer, kReadSize, 0);
  if (count < 0) {
    const int error = errno;
    if (!would_block(error)) fail(error, describe_error(error));
  } else if (count == 0) {
    end_input(!tls_);
  } else if (tls_) {
    decrypt_and_deliver({buffer, static_cast<size_t>(count)});
  } else {
    handler_->on_bytes({buffer, static_cast<size_t>(count)});
  }
}

void Transport::decrypt_and_deliver(std::string_view wire) {
  const bool was_secured = tls_->handshake_done();
  const std::string_view plaintext = tls_->receive(wire, scratch().plaintext, scratch().outgoing);
  keep_tls_output();
  if (!was_secured) tls_charge_.set(tls_->unusual_bytes());
  if (tls_->state() == tls::Engine::State::kFailed) {
    // The alert tells the peer why, if it happens to fit.
    if (!unsent_.empty()) send(fd(), unsent_.front().data(), unsent_.front().size(), MSG_NOSIGNAL);
    return fail(0, tls_->failure());
  }
  if (unsent_.size() > kMaxUnsent) return fail(0, "the peer does not read");
  if (!was_secured && tls_->handshake_done()) handler_->on_secured();
  if (is_open() && !plaintext.empty()) handler_->on_bytes(plaintext);
  if (is_open() && tls_->state() == tls::Engine::State::kPeerClosed) end_input(true);
}

void Transport::keep_tls_output() {
  tls::WireBuffer& outgoing = scratch().outgoing;
  if (outgoing.size() == 0) return;
  unsent_.append(outgoing.view());
  outgoing.clear();
  if (!blocked_) loop_.defer(flush_);
}

void Transport::end_input(bool clean) {
  input_ended_ = true;
  readable_.enable(false);
  handler_->on_end_of_input(clean);
}

void Transport::want_write() {
  wants_write_ = true;
  if (!blocked_ && is_open()) loop_.defer(flush_);
}

void Transport::write(std::string_view bytes) {
  written_ += bytes.size();
  if (tls_) {
    tls_->write(bytes, scratch().outgoing);
  } else {
    scratch().outgoing.append(bytes);
  }
}

void Transport::write(ByteQueue& queue) {
  while (!queue.empty() && !congested()) {
    write(queue.front());
    queue.consume(queue.front().size());
  }
}

void Transport::flush() {
  if (!send_unsent()) return;
  if (wants_write_ && output_ == Output::kOpen) {
    collect_output();
    if (!is_open() || !send_unsent()) return;
    if (wants_write_) loop_.defer_to_next_turn(flush_);
  }
  blocked_ = false;
  writable_.enable(false);
  if (output_ == Output::kSealed) {
    output_ = Output::kEnded;
    shutdown(fd(), SHUT_WR);
    handler_->on_output_ended();
  }
}

// Asks the handler for bytes and sends them. What the kernel does not take stays in unsent_.
void Transport::collect_output() {
  tls::WireBuffer& outgoing = scratch().outgoing;
  wants_write_ = false;
  handler_->on_writable();
  wants_write_ = wants_write_ || congested();
  written_ = 0;
  if (tls_) tls_->seal(outgoing);
  if (output_ == Output::kEnding) {
    output_ = Output::kSealed;
    if (tls_) tls_->write_close_notify(outgoing);
  }
  if (is_open() && outgoing.size() > 0) {
    // An error here comes up again in send_unsent().
    const ssize_t sent = send(fd(), outgoing.data(), outgoing.size(), MSG_NOSIGNAL);
    unsent_.append(outgoing.view().substr(static_cast<size_t>(std::max<ssize_t>(sent, 0))));
  }
  outgoing.clear();
}

// True if nothing is left.
bool Transport::send_unsent() {
  while (!unsent_.empty()) {
    std::array<iovec, 16> pieces{};
    msghdr message{};
    message.msg_iov = pieces.data();
    unsent_.for_each_piece([&](std::string_view piece) {
      if (message.msg_iovlen == pieces.size()) return;
      pieces[message.msg_iovlen++] = {const_cast<char*>(piece.data()), piece.size()};
    });
    const ssize_t sent = sendmsg(fd(), &message, MSG_NOSIGNAL);
    if (sent < 0) {
      const int error = errno;
      if (would_block(error)) {
        blocked_ = true;
        writable_.enable(true);
      } else {
        // A peer may answer and hang up without reading our request. Its answer counts.
        if (error != ECONNREFUSED && !input_ended_) read_pending_input();
        if (is_open()) fail(error, describe_error(error));
      }
      return false;
    }
    unsent_.consume(static_cast<size_t>(sent));
  }
  return true;
}

void Transport::read_pending_input() {
  char byte = 0;
  if (recv(fd(), &byte, 1, MSG_PEEK) == 1) read_now();
}

void Transport::cut_off() {
  shutdown(fd(), SHUT_RDWR);
  pause_reading(false);
  want_write();
}

void Transport::close() {
  readable_.enable(false);
  writable_.enable(false);
  flush_.unlink();
  unsent_.clear();
  socket_.close();
}

Transport::Parts Transport::release() {
  Descriptor socket = std::move(socket_);
  close();
  return {std::move(socket), std::move(tls_)};
}

void Transport::fail(int error, std::string_view reason) {
  close();
  handler_->on_error(error, reason);
}

}  // namespace kubefront::net
