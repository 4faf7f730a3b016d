#pragma once

#include <functional>
#include <string_view>

#include "proxy/net/transport.h"

namespace kubefront::net {

// Carries bytes both ways between two borrowed transports, with back-pressure and half-closes.
class Tunnel {
 public:
  struct End {
    Transport& transport;
    std::string_view already_received;
    ByteQueue& not_yet_written;
  };

  using Meter = std::function<void(size_t from_first, size_t from_second)>;
  // Sees the second's bytes once they are on their way, and an empty view at their end.
  using Tap = std::function<void(std::string_view bytes)>;

  // What waits in either direction is charged to `first`. `on_finished` is called once. The
  // transports' owners then close them.
  Tunnel(Loop& loop, const End& first, const End& second, Meter meter, Callback on_finished,
         Tap tap = {});

  // For an owner that closes the transports first.
  void stop();
  // The first gets these bytes, and then no more.
  void end_with(std::string_view last_bytes) { second_.end_with(last_bytes); }

 private:
  class Side final : public Transport::Handler {
   public:
    Side(Tunnel& tunnel, Side& other, const End& end, MemoryAccount& memory);

    void end_with(std::string_view last_bytes);

    void on_bytes(std::string_view bytes) override;
    void on_end_of_input(bool clean) override;
    void on_writable() override;
    void on_output_ended() override;
    void on_error(int error, std::string_view reason) override;

   private:
    Tunnel& tunnel_;
    Side& other_;
    Transport& transport_;
    ByteQueue outgoing_;
    bool input_ended_ = false;
    bool output_ended_ = false;
  };

  void finish();

  Side first_;
  Side second_;
  Timer half_closed_;
  Meter meter_;
  Tap tap_;
  Callback on_finished_;
  bool finished_ = false;
};

// How long a half-closed connection may be silent before we close the rest.
inline constexpr Duration kHalfClosedSilence = 30s;

}  // namespace kubefront::net
