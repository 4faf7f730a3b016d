#include "proxy/route/route.h"
#include "proxy/route/steering.h"

namespace kubefront::route {
namespace {

// Longer than the other apiservers' informers usually lag behind a write.
constexpr Duration kCachedWritePin = 5s;

upstream::Credential credential_for(request::Certificate certificate) {
  if (certificate == request::Certificate::kNone) return upstream::Credential::kNone;
  return certificate == request::Certificate::kValid ? upstream::Credential::kFrontProxy
                                                     : upstream::Credential::kThrowaway;
}

// Two answers can be compared only if one apiserver gave both.
bool asks_about_process(const kube::RequestClass& kind) {
  const auto is_under = [path = kind.path](std::string_view root) {
    return path.starts_with(root) && (path.size() == root.size() || path[root.size()] == '/');
  };
  return !kind.is_resource &&
         (is_under("/metrics") || is_under("/debug") || is_under("/flagz") || is_under("/statusz"));
}

}  // namespace

Host* Route::pick(uint64_t tried) {
  const std::optional<unsigned> pinned = pinned_slot();
  Host* host = cluster_.pick({.work = work(),
                              .tried = tried,
                              .preferred = pinned,
                              .own_weights = affinity_.weights,
                              .backends = request_.backends.get(),
                              .avoided = avoided(tried == 0)});
  if (host == nullptr) return tried != 0 ? reserve(tried) : nullptr;
  if (!pinned || (pinned != host->slot() && !cluster_.can_serve(*pinned))) {
    (asks_about_process(request_.kind) ? affinity_.process_slot : affinity_.slot) = host->slot();
  }
  pin_after_write(*host);
  return host;
}

Host* Route::pick_follow_up(uint64_t tried, std::optional<unsigned> preferred,
                            TimePoint history_since) {
  return cluster_.pick({work(),
                        tried,
                        preferred ? preferred : pinned_slot(),
                        history_since,
                        {},
                        request_.backends.get(),
                        avoided(false)});
}

// A worker may see the last usable backend fail before the health checks do.
Host* Route::reserve(uint64_t tried) const {
  const auto found = std::ranges::find_if(cluster_.hosts(), [tried](const auto& host) {
    return host->status().is_reserve && (tried & host->bit()) == 0;
  });
  return found != cluster_.hosts().end() ? found->get() : nullptr;
}

uint64_t Route::avoided(bool may_try) const {
  uint64_t bits = 0;
  for (const std::unique_ptr<Host>& host : cluster_.hosts()) {
    if (should_avoid(*host, request_, may_try, cluster_.loop().now())) bits |= host->bit();
  }
  return bits;
}

void Route::note_response(Host& host, int status, Duration latency) {
  pin_after_write(host);
  note_answer(host, request_, status);
  if (request_.is_long_running()) return;
  const bool throttled = status == 429;
  if (const Payer payer = request_.caller->payer(); !payer.is_stranger()) {
    host.weight().note_response(payer.party, latency, throttled, cluster_.loop().now());
  }
  std::vector<upstream::AdaptiveWeight>& own = affinity_.weights;
  if (own.empty() && !throttled && latency <= upstream::AdaptiveWeight::kAlwaysTolerated) return;
  if (own.size() <= host.slot()) own.resize(host.slot() + 1);
  own[host.slot()].note_response(latency, throttled);
}

// The client's next requests follow a write that the other backends may not have seen yet.
void Route::pin_after_write(const Host& host) {
  if (!request_.kind.cached_write) return;
  affinity_.slot = host.slot();
  affinity_.pinned_until = cluster_.loop().now() + kCachedWritePin;
}

std::optional<unsigned> Route::pinned_slot() const {
  if (asks_about_process(request_.kind)) return affinity_.process_slot;
  const config::Balance balance = cluster_.config().balance;
  const bool pinned =
      balance == config::Balance::kConnection ||
      (balance == config::Balance::kAuto &&
       (cluster_.versions_differ() || cluster_.loop().now() < affinity_.pinned_until));
  return pinned ? affinity_.slot : std::nullopt;
}

upstream::Work Route::work() const {
  if (request_.kind.verb == kube::Verb::kWatch) return upstream::Work::kWatch;
  if (request_.head.upgrade) return upstream::Work::kTunnel;
  return request_.kind.subresource == "log" ? upstream::Work::kLog : upstream::Work::kRequest;
}

upstream::PoolKey Route::pool() const {
  using Kind = upstream::PoolKey::Kind;
  const upstream::Credential credential = credential_for(request_.caller->certificate());
  if (request_.head.upgrade) return {credential, Kind::kDedicated};
  const bool shared = request_.may_share_connection();
  if (request_.kind.long_running)
    return {credential, shared ? Kind::kSharedLong : Kind::kSerialLong};
  return {credential, shared ? Kind::kShared : Kind::kSerial};
}

}  // namespace kubefront::route
