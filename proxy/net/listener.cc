#include "proxy/net/listener.h"

#include <fcntl.h>

#include <cerrno>

#include "proxy/net/socket.h"

namespace kubefront::net {
namespace {

constexpr int kAcceptsPerTurn = 64;
constexpr int kMaxBacklog = 65535;

Descriptor open_reserve() {
  return Descriptor(open("/", O_PATH | O_CLOEXEC));
}

}  // namespace

Listener::Listener(Loop& loop, Descriptor socket, Handler& handler)
    : socket_(std::move(socket)),
      handler_(handler),
      reserve_(open_reserve()),
      readable_(loop, fd(), Readiness::For::kReading, Callback::to<&Listener::on_readable>(this)),
      retry_(loop, Callback::to<&Listener::start>(this)) {}

void Listener::accept_waiting() {
  for (int i = 0; i < kMaxBacklog && accept_one(); ++i) {
  }
}

void Listener::on_readable() {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    if (handler_.is_making_room()) return pause(5ms);
    if (!accept_one()) return;
  }
}

void Listener::pause(Duration duration) {
  readable_.enable(false);
  retry_.start(duration);
}

bool Listener::accept_one() {
  Address peer;
  socklen_t size = Address::kSize;
  Descriptor client(accept4(fd(), peer.raw(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (client) {
    handler_.on_accepted(std::move(client), peer);
    return true;
  }
  const int error = errno;
  if (would_block(error)) return false;
  if (error == ECONNABORTED || (out_of_descriptors(error) && turn_one_away())) return true;
  pause(50ms);  // the socket may stay readable, so trying again at once would spin
  return false;
}

bool Listener::turn_one_away() {
  reserve_.close();
  const bool turned_away =
      static_cast<bool>(Descriptor(accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC)));
  reserve_ = open_reserve();
  if (turned_away) handler_.on_out_of_descriptors();
  return turned_away;
}

}  // namespace kubefront::net
