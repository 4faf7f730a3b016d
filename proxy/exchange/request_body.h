#pragma once

#include "proxy/exchange/context.h"

namespace kubefront::exchange {

// A request's body on its way upstream. It keeps a copy for another attempt, within the replay
// limits; past them it forfeits only that retry.
class RequestBody {
 public:
  RequestBody(Context& context, bool absent) : context_(context), absent_(absent), ended_(absent) {}
  ~RequestBody() { forget(); }

  // `upstream` is null while no attempt has a stream.
  void append(std::string_view bytes, http::Stream* upstream);
  void end(http::Stream* upstream);
  // Sends what has come so far on a new stream.
  void replay(http::Stream& upstream);
  // The bytes that have left since the last call, and that the client may now replace.
  size_t take_credit(const http::Stream& upstream);
  void forget();

  bool absent() const { return absent_; }
  bool ended() const { return ended_; }
  bool can_replay() const { return absent_ || !forgotten_; }
  // The client could send more, if it would.
  bool awaits_client() const { return !ended_ && uncredited_ == 0; }

 private:
  void enforce_limits();

  Context& context_;
  ByteQueue kept_;
  uint32_t uncredited_ = 0;
  bool absent_;
  bool ended_;
  bool forgotten_ = false;
};

}  // namespace kubefront::exchange
