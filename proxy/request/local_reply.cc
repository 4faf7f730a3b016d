#include "proxy/request/local_reply.h"

#include "proxy/kube/replies.h"

namespace kubefront::request {

void send_reply(http::Stream& client, const LocalReply& reply, const http::Head* request) {
  constexpr size_t kMaxEchoedBytes = 256;
  const std::string body = kube::status_body(reply.status, "kubefront: " + reply.message);
  http::Head head;
  head.status = reply.status;
  head.content_length = body.size();
  head.add("content-type", "application/json");
  head.add("cache-control", "no-cache, private");
  if (reply.invites_retry) head.add("retry-after", "1");
  const std::string_view audit_id = request != nullptr ? request->get(http::Name::kAuditId) : "";
  if (!audit_id.empty() && audit_id.size() <= kMaxEchoedBytes) head.add("audit-id", audit_id);
  const bool head_only = request != nullptr && request->method() == "HEAD";
  client.send_head(head, nullptr, head_only);
  if (head_only) return;
  client.send_data(body);
  client.send_end();
}

}  // namespace kubefront::request
