#pragma once

#include "proxy/net/address.h"
#include "proxy/net/loop.h"

namespace kubefront::net {

// Accepts connections from one socket, once started.
class Listener {
 public:
  class Handler {
   public:
    virtual void on_accepted(Descriptor socket, const Address& peer) = 0;
    // If true, connections stay in the kernel's queue for a moment.
    virtual bool is_making_room() = 0;
    // A connection was closed unserved, for want of a descriptor.
    virtual void on_out_of_descriptors() {}

   protected:
    ~Handler() = default;
  };

  Listener(Loop& loop, Descriptor socket, Handler& handler);

  void start() { readable_.enable(true); }
  // Takes what the kernel has already accepted, which closing would reset.
  void accept_waiting();
  int fd() const { return socket_.get(); }

 private:
  void on_readable();
  void pause(Duration duration);
  bool accept_one();
  bool turn_one_away();

  Descriptor socket_;
  Handler& handler_;
  Descriptor reserve_;  // given up to turn a client away when no descriptor is left
  Readiness readable_;
  Timer retry_;
};

}  // namespace kubefront::net
