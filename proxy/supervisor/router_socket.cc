#include "proxy/supervisor/router_socket.h"

#include <fmt/core.h>
#include <pwd.h>
#include <sys/stat.h>

#include <array>

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/config/clusters.h"
#include "proxy/net/handoff.h"
#include "proxy/net/socket.h"
#include "proxy/net/unix_socket.h"

namespace kubefront::supervisor {
namespace {

constexpr size_t kMaxLinks = 64;
constexpr int kHandoffsPerTurn = 64;

Descriptor listen_for_router(const std::filesystem::path& state_dir) {
  const std::filesystem::path path = state_dir / net::kHandoffSocket;
  const std::filesystem::path unpublished = state_dir / ".route.sock.new";
  unlink(unpublished.c_str());
  int error = 0;
  Descriptor socket = net::listen_at(unpublished, error);
  // We cannot give the file to the router's user, so may_hand_off() is the guard.
  if (socket && chmod(unpublished.c_str(), 0666) == 0 &&
      rename(unpublished.c_str(), path.c_str()) == 0) {
    return socket;
  }
  throw Error(fmt::format("cannot make {}: {}", path.string(),
                          net::describe_error(socket ? errno : error)));
}

// Looked up once, since a directory service could stall the main thread.
std::optional<uid_t> routers_uid() {
  static const std::optional<uid_t> uid = []() -> std::optional<uid_t> {
    passwd account{};
    passwd* found = nullptr;
    std::array<char, 4096> texts{};
    getpwnam_r(config::kRouterUser, &account, texts.data(), texts.size(), &found);
    return found != nullptr ? std::optional(account.pw_uid) : std::nullopt;
  }();
  return uid;
}

bool may_hand_off(uid_t uid) {
  return uid == 0 || uid == geteuid() || uid == routers_uid();
}

}  // namespace

class RouterSocket::Link final : public net::Disposable, public SetMember {
 public:
  Link(RouterSocket& owner, Descriptor socket)
      : owner_(owner),
        socket_(std::move(socket)),
        readable_(owner.loop_, fd(), net::Readiness::For::kReading,
                  Callback::to<&Link::on_readable>(this)),
        pause_(owner.loop_, Callback::to<&Link::resume>(this)) {
    resume();
  }

  int fd() const { return socket_.get(); }
  Descriptor release() {
    readable_.enable(false);
    pause_.stop();
    return std::move(socket_);
  }

 private:
  void resume() { readable_.enable(true); }

  void on_readable() {
    for (int i = 0; i < kHandoffsPerTurn; ++i) {
      if (owner_.handler_.is_making_room()) {
        readable_.enable(false);
        return pause_.start(5ms);
      }
      if (!owner_.take_one(*this)) return;
    }
  }

  RouterSocket& owner_;
  Descriptor socket_;
  net::Readiness readable_;
  net::Timer pause_;
};

RouterSocket::RouterSocket(net::Loop& loop, const std::filesystem::path& state_dir,
                           Listeners::Handler& handler)
    : loop_(loop), handler_(handler), listener_(loop, listen_for_router(state_dir), *this) {
  listener_.start();
}

RouterSocket::~RouterSocket() = default;

void RouterSocket::on_accepted(Descriptor socket, const net::Address& /*peer*/) {
  const uid_t uid = net::peer_of(socket.get()).uid;
  if (!may_hand_off(uid)) {
    return log::warning("refused a router: run it as root, as our user or as kubefront_router",
                        {{"uid", std::to_string(uid)}});
  }
  if (links_.size() >= kMaxLinks) return log::warning("refused a router: too many are connected");
  // Most that wait here are scrapes, which leave the set with their first byte.
  take_one(links_.add(std::make_unique<Link>(*this, std::move(socket))));
}

bool RouterSocket::take_one(Link& link) {
  using Kind = net::Handoff::Kind;
  net::Handoff handoff = net::take_handoff(link.fd());
  if (handoff.kind == Kind::kNothingYet) return false;
  if (handoff.kind == Kind::kClient) {
    serve(std::move(handoff.client));
    return true;
  }
  Descriptor socket = link.release();
  loop_.dispose(links_.take(link));
  if (handoff.kind == Kind::kMetrics)
    handler_.on_accepted(Listeners::Role::kMetrics, std::move(socket), {});
  return false;
}

void RouterSocket::serve(Descriptor client) {
  if (!client) return handler_.on_out_of_descriptors();
  const std::optional<net::Address> peer = net::Address::peer_of(client.get());
  if (!peer) return;
  // It has the default from the router's listener.
  if (keepalive_ != config::Timeouts().keepalive) net::tune(client.get(), keepalive_);
  handler_.on_accepted(Listeners::Role::kProxy, std::move(client), *peer);
}

void RouterSocket::finish() {
  shutdown(listener_.fd(), SHUT_RD);
  listener_.accept_waiting();
  links_.visit_each([this](Link& link) {
    shutdown(link.fd(), SHUT_RD);
    while (take_one(link)) {
    }
  });
}

}  // namespace kubefront::supervisor
