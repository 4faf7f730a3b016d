#include "proxy/peers/link.h"

namespace kubefront::peers {

Link::Link(net::Loop& loop, Kind link_kind, net::Transport::Parts connection, Owner& owner)
    : kind(link_kind),
      loop_(loop),
      owner_(owner),
      transport_(loop, std::move(connection.socket), std::move(connection.tls)),
      heard_at_(loop.now()) {
  transport_.set_handler(*this);
}

void Link::send(Json message) {
  if (is_closed_) return;
  if (unsent_.size() > kMaxMessageBytes) return transport_.cut_off();
  unsent_.append(to_line(std::move(message), Clock::now(), unix_milliseconds()));
  transport_.want_write();
}

void Link::close(const std::string& cause) {
  if (std::exchange(is_closed_, true)) return;
  transport_.close();
  owner_.on_closed(*this, cause);
}

void Link::on_secured() {
  try {
    owner_.on_secured(*this);
  } catch (const std::exception& error) {
    close(error.what());
  }
}

void Link::on_bytes(std::string_view bytes) {
  heard_at_ = loop_.now();
  try {
    reader_.feed(bytes, Clock::now(), unix_milliseconds(),
                 [this](const Json& message, int64_t shift) {
                   owner_.on_message(*this, message, shift);
                   return !is_closed_;
                 });
  } catch (const std::exception& error) {
    close(std::string("it has sent what this release cannot read: ") + error.what());
  }
}

void Link::on_end_of_input(bool /*clean*/) {
  close(has_greeted() ? "it closed the connection" : "it refuses us; its log says why");
}

void Link::on_error(int error, std::string_view reason) {
  close(reason == tls::kLoopProblem
            ? "it takes no peers, so it is an apiserver, an old kubefront, or in passthrough mode"
            : (error == 0 ? "TLS: " : "") + std::string(reason));
}

}  // namespace kubefront::peers
