#pragma once

#include <functional>

#include "proxy/net/loop.h"

namespace kubefront::server {

// Turns the signals that we act on into events. Create it before any thread, which then inherits
// their being blocked.
class Signals {
 public:
  Signals(net::Loop& loop, std::function<void(int)> handle);

 private:
  void on_readable();

  Descriptor source_;
  net::Readiness readable_;
  std::function<void(int)> handle_;
};

}  // namespace kubefront::server
