#pragma once

#include <optional>

#include "files/values.h"
#include "proxy/net/transport.h"
#include "proxy/peers/message.h"
#include "proxy/peers/vitals.h"

namespace kubefront::peers {

// A connection to another kubefront process, and what is known of that.
class Link final : public std::enable_shared_from_this<Link>, private net::Transport::Handler {
 public:
  enum class Kind : uint8_t {
    kPeer,
    kPredecessor,  // an old process of ours, which finishes its connections
    kSuccessor,
  };

  class Owner {
   public:
    // The first two may throw std::exception, which closes the link.
    virtual void on_secured(Link& link) = 0;
    virtual void on_message(Link& link, const Json& message, int64_t shift) = 0;
    virtual void on_closed(Link& link, const std::string& cause) = 0;

   protected:
    ~Owner() = default;
  };

  Link(net::Loop& loop, Kind link_kind, net::Transport::Parts connection, Owner& owner);

  // Only queues.
  void send(Json message);
  // Tells the owner at once.
  void close(const std::string& cause);

  net::Transport& transport() { return transport_; }
  bool is_open() const { return !is_closed_; }
  bool has_greeted() const { return !id.empty(); }
  Duration silence() const { return loop_.now() - heard_at_; }

  const Kind kind;
  files::HostPort address;  // as dialled; of an accepted link, at first only the IP address
  bool was_dialled = false;
  int pid = 0;  // of a process on this host
  std::vector<tls::CertificatePtr> credential;
  int64_t verified_at = 0;
  // These come from the other side.
  std::string id;  // of its instance
  std::string host;
  std::optional<Vitals> vitals;
  bool has_sent_state = false;

 private:
  void on_secured() override;
  void on_bytes(std::string_view bytes) override;
  void on_end_of_input(bool clean) override;
  void on_writable() override { transport_.write(unsent_); }
  void on_error(int error, std::string_view reason) override;

  net::Loop& loop_;
  Owner& owner_;
  net::Transport transport_;
  MessageReader reader_;
  ByteQueue unsent_;
  TimePoint heard_at_;
  bool is_closed_ = false;
};

}  // namespace kubefront::peers
