#include "proxy/net/tunnel.h"

namespace kubefront::net {
namespace {

constexpr size_t kHighWater = 64 * size_t{1024};

}  // namespace

Tunnel::Tunnel(Loop& loop, const End& first, const End& second, Meter meter, Callback on_finished,
               Tap tap)
    : first_(*this, second_, first, first.transport.memory()),
      second_(*this, first_, second, first.transport.memory()),
      half_closed_(loop, Callback::to<&Tunnel::finish>(this)),
      meter_(std::move(meter)),
      tap_(std::move(tap)),
      on_finished_(on_finished) {
  first_.on_bytes(first.already_received);
  second_.on_bytes(second.already_received);
}

void Tunnel::stop() {
  half_closed_.stop();
  finished_ = true;
}

void Tunnel::finish() {
  if (finished_) return;
  stop();
  on_finished_();
}

Tunnel::Side::Side(Tunnel& tunnel, Side& other, const End& end, MemoryAccount& memory)
    : tunnel_(tunnel), other_(other), transport_(end.transport), outgoing_(&memory) {
  outgoing_.splice(end.not_yet_written);
  transport_.set_handler(*this);
}

void Tunnel::Side::on_bytes(std::string_view bytes) {
  if (!other_.transport_.is_open() || input_ended_) return;
  this == &tunnel_.first_ ? tunnel_.meter_(bytes.size(), 0) : tunnel_.meter_(0, bytes.size());
  other_.outgoing_.append(bytes);
  other_.transport_.want_write();
  transport_.pause_reading(other_.outgoing_.size() >= kHighWater);
  if (other_.input_ended_) tunnel_.half_closed_.start(kHalfClosedSilence);
  if (this == &tunnel_.second_ && tunnel_.tap_ && !bytes.empty()) tunnel_.tap_(bytes);
}

void Tunnel::Side::end_with(std::string_view last_bytes) {
  if (std::exchange(input_ended_, true) || !other_.transport_.is_open()) return;
  other_.outgoing_.append(last_bytes);
  other_.transport_.want_write();
}

void Tunnel::Side::on_end_of_input(bool /*clean*/) {
  if (this == &tunnel_.second_ && tunnel_.tap_ && !input_ended_) tunnel_.tap_({});
  input_ended_ = true;
  other_.transport_.want_write();
}

void Tunnel::Side::on_writable() {
  transport_.write(outgoing_);
  other_.transport_.pause_reading(outgoing_.size() >= kHighWater);
  if (outgoing_.empty() && other_.input_ended_) transport_.end_output();
}

void Tunnel::Side::on_output_ended() {
  output_ended_ = true;
  if (other_.output_ended_) return tunnel_.finish();
  tunnel_.half_closed_.start(kHalfClosedSilence);
}

// What this side had already said, such as a command's exit status, still reaches the other.
void Tunnel::Side::on_error(int /*error*/, std::string_view /*reason*/) {
  outgoing_.clear();
  other_.transport_.pause_reading(false);
  on_end_of_input(false);
  on_output_ended();
}

}  // namespace kubefront::net
