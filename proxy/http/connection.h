#pragma once

#include <memory>
#include <string_view>

#include "proxy/http/stream.h"
#include "proxy/net/transport.h"

// The two sides of an HTTP connection, whichever its protocol. Both borrow their transport.
namespace kubefront::http {

struct ServerLimits {
  size_t header_bytes = 0;
  size_t url_bytes = 0;
  size_t streams = 0;
  size_t resets_per_second = 0;
  size_t control_frames_per_second = 0;
  size_t continuation_frames = 0;
  Duration head_timeout{};
  Duration idle_timeout{};
};

enum class Violation : uint8_t {
  kHeaderBytes,
  kUrlBytes,
  kStreams,
  kResets,
  kControlFrames,
  kContinuationFrames,
  kHeadTimeout,
  kUnreadTimeout,
  kMalformed,
};

class ServerConnection : public net::Disposable {
 public:
  class Owner {
   public:
    // The stream owns the handler, which may be null if the request was answered at once.
    virtual std::unique_ptr<StreamHandler> on_request(Stream& stream, Head&& head, bool end) = 0;
    // If `answer_on` is not null, the owner answers there, at once.
    virtual void on_violation(Violation violation, std::string_view detail, Stream* answer_on) = 0;
    // The owner may now dispose of the connection.
    virtual void on_closed() = 0;

   protected:
    ~Owner() = default;
  };

  // Finishes the requests that are under way or on the wire, then closes. The owner repeats the
  // call until it has, since a new connection is first left to send a request.
  virtual void drain() = 0;
  virtual void close() = 0;
  // The owner calls this a few times a second, which spares each connection a timer.
  virtual void check_deadlines() = 0;
  virtual size_t open_streams() const = 0;
};

class ClientConnection : public net::Disposable {
 public:
  class Owner {
   public:
    // spare_streams() may have grown.
    virtual void on_capacity() = 0;
    virtual void on_heard() = 0;
    // A ping() has been answered.
    virtual void on_pong() {}
    virtual void on_goaway() = 0;
    // The owner may now dispose of the connection.
    virtual void on_closed(std::string_view reason) = 0;

   protected:
    ~Owner() = default;
  };

  virtual bool multiplexed() const { return false; }
  virtual size_t spare_streams() = 0;
  virtual size_t open_streams() const = 0;
  // Needs a spare stream. The caller sends the head at once.
  virtual Stream& open_stream(StreamHandler& handler) = 0;
  // Opens no more streams, and closes after the last.
  virtual void retire() = 0;
  virtual void close(std::string_view reason) = 0;
  // Asks for a sign of life, unless the last one is still awaited. Only HTTP/2 can.
  virtual void ping() {}
};

// Each picks the protocol that TLS agreed on; without TLS, HTTP/1.1. `limits` must outlive it.
std::unique_ptr<ServerConnection> make_server(net::Loop& loop, net::Transport& transport,
                                              const ServerLimits& limits,
                                              ServerConnection::Owner& owner);
std::unique_ptr<ClientConnection> make_client(net::Loop& loop, net::Transport& transport,
                                              ClientConnection::Owner& owner);

// Stream windows grow past 64 KiB by at most this much, in the whole process.
void limit_window_growth(size_t bytes);

// What a header field counts for besides its text, as Go's HTTP/2 server counts it.
inline constexpr size_t kFieldOverhead = 32;
// How long a draining server waits for requests that are already on the wire.
inline constexpr Duration kDrainGrace = 1s;
// How long we read on after our last byte, lest a reset destroy it in the peer's kernel.
inline constexpr Duration kLinger = 2s;
// The apiserver allows requests the same.
inline constexpr size_t kMaxResponseHeadBytes = size_t{1} << 20;

}  // namespace kubefront::http
