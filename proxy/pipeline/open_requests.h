#pragma once

#include <functional>
#include <vector>

#include "proxy/net/loop.h"

namespace kubefront::pipeline {

class ClientRequest;

// One worker's open requests. It has them judged again when the rules change, or what is known of
// their tokens. A request leaves by unlinking itself.
class OpenRequests {
 public:
  explicit OpenRequests(net::Loop& loop);
  ~OpenRequests();

  void add(ClientRequest& request);
  // It takes a moment in each turn, so that thousands of requests and rules stall nobody.
  void reconsider_all(std::function<void()> done);
  // Call a few times a second.
  void follow_tokens();

  // `visit` may end the request.
  void visit_each(const std::function<void(ClientRequest&)>& visit);

 private:
  void reconsider_some();

  net::Loop& loop_;
  // Each request is in one of these.
  IntrusiveList<ClientRequest> settled_;
  IntrusiveList<ClientRequest> unsettled_;  // it is long, and a review may change who has sent it
  IntrusiveList<ClientRequest> to_reconsider_;
  net::Task reconsider_soon_;
  std::vector<std::function<void()>> when_reconsidered_;
};

}  // namespace kubefront::pipeline
