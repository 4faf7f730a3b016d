#pragma once

#include "proxy/exchange/attempt.h"
#include "proxy/request/local_reply.h"

namespace kubefront::exchange {

// The client's side of a request, for whatever produces its response. That producer hears the
// client as a StreamHandler, and gets on_failure() when it must stop, for any reason.
class Downstream {
 public:
  // For flow control.
  virtual http::Stream& stream() = 0;
  virtual MemoryAccount& memory() = 0;
  // The request is leaving for a backend, perhaps not for the first time.
  virtual void note_sent_to(const upstream::Host& host) = 0;
  // Bytes that have passed by another way than send_data().
  virtual void count_bytes(size_t from_client, size_t to_client) = 0;
  // May give `source` to a watch or a tunnel, and stop the caller.
  virtual void send_head(const http::Head& head, bool end, Attempt& source) = 0;
  void send_data(std::string_view bytes) {
    count_bytes(0, bytes.size());
    stream().send_data(bytes);
  }
  // A WatchList has sent all the objects that there were.
  virtual void note_initial_events_end() = 0;
  // A watch no longer has a backend connection to itself.
  virtual void note_own_connection_left() = 0;
  // These three finish the request. After a head, a reply can only break the response off.
  virtual void reply(const request::LocalReply& reply) = 0;
  virtual void end() = 0;
  virtual void abort() = 0;

 protected:
  ~Downstream() = default;
};

}  // namespace kubefront::exchange
