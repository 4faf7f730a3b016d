#pragma once

#include <string_view>

#include "proxy/base/byte_queue.h"
#include "proxy/http/head.h"
#include "proxy/net/tunnel.h"

namespace kubefront::http {

// How a stream broke, and so what its peer may have done.
enum class Failure : uint8_t {
  kNotSent,    // the head never left
  kRefused,    // the peer says that it did not process the request
  kLost,       // reset or closed, at an unknown point
  kMalformed,  // the peer broke the protocol
};

// Hears one stream. A response starts with on_head(); a request's head came with its handler.
// Then any number of on_data(), then on_end(). on_failure() is always the last call; so, for a
// response, is on_end(). Views die with the call. Trailers are dropped.
class StreamHandler : public net::Disposable {
 public:
  // With `end` there is no body, and on_end() follows at once.
  virtual void on_head(Head& /*head*/, bool /*end*/) {}
  // The peer may send only so much until these bytes are given back with grant().
  virtual void on_data(std::string_view /*bytes*/) {}
  virtual void on_end() {}
  // Stream::queued() has shrunk.
  virtual void on_drained() {}
  virtual void on_failure(Failure failure) = 0;
  // An HTTP/1.1 client closed its direction after the whole request. It may have gone.
  virtual void on_half_close() {}
};

// One request and its response, on either protocol and either side. These calls only queue, and
// never call the handler back. A server's handler lets go of its stream after it ends the response.
class Stream {
 public:
  // The fields of `more`, which may be null, follow those of `head`.
  virtual void send_head(const Head& head, const Head* more, bool end) = 0;
  virtual void send_data(std::string_view bytes) = 0;
  // Empties `bytes` without copying.
  virtual void send_data(ByteQueue& bytes) = 0;
  virtual void send_end() = 0;
  // Breaks the stream off, so that the peer cannot take it for whole. The handler hears no more.
  virtual void reset() = 0;

  // Replaces the handler of a request that we sent.
  virtual void set_handler(StreamHandler& handler) = 0;

  virtual size_t queued() const = 0;
  virtual void grant(size_t bytes) = 0;
  // It is no endless stream. So the peer may send further ahead, if it turns out to have much to
  // send, and a client may not leave its response unread.
  virtual void mark_finite() {}
  // The peer has said that it takes no new streams on this connection.
  virtual bool peer_is_leaving() const { return false; }
  // After a 101: lends the transport to a tunnel, until reset(). HTTP/1.1 only.
  virtual std::optional<net::Tunnel::End> take_over() { return std::nullopt; }

 protected:
  ~Stream() = default;
};

}  // namespace kubefront::http
