#pragma once

#include <functional>
#include <list>

#include "proxy/net/loop.h"
#include "proxy/router/counters.h"
#include "proxy/router/hello.h"

namespace kubefront::router {

// For a client's hello, and again for its instance to take it.
inline constexpr Duration kLongestWait = 10s;

// Holds new connections until their hellos are whole. It only peeks, so each byte stays in the
// kernel for the instance.
class HelloReader {
 public:
  // The hello is complete or invalid.
  using OnHello = std::function<void(Descriptor, const Hello&)>;

  HelloReader(net::Loop& loop, Refusals& refusals, OnHello on_hello);
  ~HelloReader();

  void add(Descriptor socket);
  // Call a few times a second.
  void drop_overdue();
  void drop_oldest(Refusal reason);
  size_t size() const;

 private:
  class Waiting;

  net::Loop& loop_;
  Refusals& refusals_;
  OnHello on_hello_;
  std::list<Waiting> waiting_;  // the oldest first
  std::array<char, kMaxHelloBytes> peeked_{};
};

}  // namespace kubefront::router
