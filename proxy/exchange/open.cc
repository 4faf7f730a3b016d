#include "proxy/exchange/open.h"

#include "proxy/exchange/reply.h"
#include "proxy/exchange/upgrade_exchange.h"
#include "proxy/exchange/watch_exchange.h"

namespace kubefront::exchange {
namespace {

struct Refusal {
  observe::Limit limit;
  Verdict verdict;
};

std::optional<Refusal> find_refusal(const Context& context, const http::Head& head, bool end) {
  using observe::Limit;
  if (head.method() == "CONNECT") {
    return Refusal{Limit::kMalformed, {405, "CONNECT is not part of the Kubernetes API", false}};
  }
  if (!head.target().starts_with('/') && !(head.target() == "*" && head.method() == "OPTIONS")) {
    return Refusal{Limit::kMalformed, {400, "the request's path must start with /", false}};
  }
  if (head.upgrade && !end) {
    return Refusal{Limit::kMalformed, {400, "an upgrade request must have no body", false}};
  }
  if ((!end || head.bytes() > kLargeHeadBytes) && context.is_short_of_memory()) {
    return Refusal{Limit::kBufferedBytes,
                   {429, "too much data is in flight (limits.buffered_bytes)", true}};
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<http::StreamHandler> open(Context& context, Caller& caller, http::Stream& client,
                                          http::Head&& head, bool end) {
  Request request{context, caller, client, head, kube::classify(head.method(), head.target()), end};
  if (const std::optional<Refusal> refusal = find_refusal(context, head, end)) {
    context.stats.refusals.add(refusal->limit);
    context.stats.local.count_response(request.kind.verb, refusal->verdict.status, {});
    send_status(client, refusal->verdict, head.method() == "HEAD");
    return nullptr;
  }
  if (head.authority().empty()) head.set_authority(context.config.backend_server_name);

  std::unique_ptr<Exchange> exchange;
  if (head.upgrade) {
    request.kind.long_running = true;
    exchange = std::make_unique<UpgradeExchange>(request);
  } else if (request.kind.verb == kube::Verb::kWatch) {
    exchange = std::make_unique<WatchExchange>(request);
  } else {
    exchange = std::make_unique<Exchange>(request);
  }
  exchange->start();
  return exchange;
}

}  // namespace kubefront::exchange
