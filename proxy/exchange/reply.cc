#include "proxy/exchange/reply.h"

#include "proxy/kube/replies.h"

namespace kubefront::exchange {

void send_status(http::Stream& client, const Verdict& verdict, bool head_only) {
  const std::string body =
      kube::status_body(verdict.status, "kubefront: " + std::string(verdict.message));
  http::Head head;
  head.status = verdict.status;
  head.content_length = body.size();
  head.add("content-type", "application/json");
  head.add("cache-control", "no-cache, private");
  if (verdict.invites_retry) head.add("retry-after", "1");
  client.send_head(head, nullptr, head_only);
  if (head_only) return;
  client.send_data(body);
  client.send_end();
}

}  // namespace kubefront::exchange
