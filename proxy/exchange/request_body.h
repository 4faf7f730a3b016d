#pragma once

#include "proxy/exchange/retry_budget.h"
#include "proxy/http/stream.h"
#include "proxy/route/route.h"

namespace kubefront::exchange {

// A request's body on its way upstream. It keeps a copy for another attempt, within the replay
// limits; past them it forfeits only that retry.
class RequestBody {
 public:
  RequestBody(route::Route& route, RetryBudget& budget, MemoryAccount& memory)
      : route_(route),
        budget_(budget),
        kept_(&memory),
        in_flight_(memory),
        absent_(!route.request().has_body),
        ended_(absent_) {}
  ~RequestBody() { forget(); }

  // `upstream` is null while no attempt has a stream.
  void append(std::string_view bytes, http::Stream* upstream);
  void end(http::Stream* upstream);
  // Sends what has come so far on a new stream.
  void replay(http::Stream& upstream);
  // The bytes that have left since the last call, and that the client may now replace.
  size_t take_sent_bytes(const http::Stream& upstream);
  void forget();

  bool can_replay() const { return absent_ || !forgotten_; }
  // The client could send more, if it would.
  bool awaits_client() const { return !ended_ && ungranted_ == 0; }

 private:
  void enforce_limits();

  route::Route& route_;
  RetryBudget& budget_;
  Payer payer_;
  size_t budgeted_ = 0;  // of the copy, which counts only once a backend has the bytes too
  ByteQueue kept_;
  MemoryCharge in_flight_;  // what waits in the backend connection's queue
  uint32_t ungranted_ = 0;
  bool absent_;
  bool ended_;
  bool forgotten_ = false;
};

}  // namespace kubefront::exchange
