#pragma once

#include <memory>

#include "proxy/base/owner_set.h"
#include "proxy/exchange/context.h"
#include "proxy/http/connection.h"
#include "proxy/server/ledger.h"

namespace kubefront::server {

class Arrival;
using TicketPtr = std::unique_ptr<Ledger::Ticket>;

// A client connection in one stage of its life. Its worker owns it.
class Session : public net::Disposable, public SetMember {
 public:
  // What a session needs from its worker.
  class Host {
   public:
    virtual exchange::Context& context() = 0;
    virtual const tls::Context& serving_tls() const = 0;
    virtual void terminate(std::unique_ptr<net::Transport> transport, TicketPtr ticket) = 0;
    virtual void pass_through(Descriptor socket, TicketPtr ticket) = 0;
    // Calls Arrival::shake_hands() when established clients have had their turn.
    virtual void queue_handshake(Arrival& arrival) = 0;
    // Destroys the session at the end of the turn.
    virtual void remove(Session& session) = 0;

   protected:
    ~Host() = default;
  };

  // Called a few times a second.
  virtual void check_deadlines() = 0;
  // The client's socket, or -1.
  virtual int fd() const = 0;
  virtual void drain() {}
  virtual void close() = 0;
  // The memory that it pins, mostly by not reading.
  virtual size_t unread_bytes() { return 0; }
};

}  // namespace kubefront::server
