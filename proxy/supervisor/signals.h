#pragma once

#include <functional>
#include <string>

#include "proxy/net/loop.h"

namespace kubefront::supervisor {

struct Signal {
  int number;
  const char* name;
  std::string sender;  // for the log
};

// Turns the signals that we act on into events. Create it before any thread, which then inherits
// their being blocked.
class Signals {
 public:
  Signals(net::Loop& loop, std::function<void(const Signal&)> handle);

 private:
  void on_readable();

  Descriptor source_;
  net::Readiness readable_;
  std::function<void(const Signal&)> handle_;
};

}  // namespace kubefront::supervisor
