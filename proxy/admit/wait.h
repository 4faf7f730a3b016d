#pragma once

#include <string>

#include "proxy/base/enum_names.h"
#include "proxy/net/remote_callback.h"

namespace kubefront::admit {

// The one way in which admission holds a request. The request is woken when its deadline passes or
// a Gate lets it in, and then looks again at whatever it has waited for. Nothing polls.
class Wait {
 public:
  enum class Cause : uint8_t { kName, kThrottle, kListQueue, kFirstAnswer, kConnection, kCount };

  Wait(net::Loop& loop, Callback on_wake)
      : loop_(loop), deadline_(loop, on_wake), wake_(loop, on_wake) {
    wake_.arm();
  }

  // False once the request has waited that long for this cause.
  bool hold(Cause cause, Duration at_most) {
    return hold_until(cause, (cause == cause_ ? cause_began_ : loop_.now()) + at_most);
  }
  bool hold_until(Cause cause, TimePoint deadline) {
    if (std::exchange(cause_, cause) != cause) cause_began_ = loop_.now();
    causes_ |= 1U << static_cast<unsigned>(cause);
    deadline_.start(deadline - loop_.now());
    return loop_.now() < deadline;
  }

  // Any thread may call this, while something keeps the Wait from being destroyed.
  void wake() const { wake_.post(); }

  // For the access log, such as "name,throttle".
  std::string causes() const {
    std::string text;
    for (const Cause cause : values_of<Cause>()) {
      if ((causes_ >> static_cast<unsigned>(cause) & 1) == 0) continue;
      text.append(text.empty() ? "" : ",")
          .append(name_of(cause, "name", "throttle", "list_queue", "first_answer", "connection"));
    }
    return text;
  }

 private:
  net::Loop& loop_;
  net::Timer deadline_;
  net::RemoteCallback wake_;
  Cause cause_ = Cause::kCount;
  TimePoint cause_began_;
  unsigned causes_ = 0;
};

}  // namespace kubefront::admit
