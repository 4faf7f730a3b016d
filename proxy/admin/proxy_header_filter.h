#pragma once

#include <functional>

#include "proxy/base/descriptor.h"
#include "proxy/base/owner_set.h"
#include "proxy/net/loop.h"

namespace kubefront::admin {

// Takes any PROXY header off connections to the plain listeners, since a balancer that sends one
// to the proxy port sends it with its health checks too.
class ProxyHeaderFilter {
 public:
  using Next = std::function<void(Descriptor socket)>;

  explicit ProxyHeaderFilter(net::Loop& loop);
  ~ProxyHeaderFilter();

  // Closes the socket instead if the header is malformed or late.
  void add(Descriptor socket, Next next);

 private:
  class Waiting;

  net::Loop& loop_;
  OwnerSet<Waiting> waiting_;
};

}  // namespace kubefront::admin
