#include "proxy/admit/recent_requests.h"

#include <algorithm>

namespace kubefront::admit {
namespace {

constexpr std::chrono::duration<double> kSampleWindow = 10s;
constexpr uint32_t kSamplesPerStep = 16;
constexpr size_t kMaxSampledBytes = 512;

}  // namespace

void Impact::add(const config::Match& match, const Who& who, const http::Head& head,
                 const kube::RequestClass& kind, Share& share, double weight) {
  const auto count = [weight](Share& total, bool matched) {
    total.all += weight;
    total.matched += matched ? weight : 0;
  };
  const bool fits_caller = fit_of(match, who) >= Fit::kClaimed &&
                           match.allows(config::MatchKey::kAgent, head.get(http::Name::kUserAgent));
  count(share, fits_caller && What(head, kind).fits(match));
  if (const request::UserPtr& user = who.principal.user) {
    if (user->is_in(request::kNodesGroup)) count(of_nodes, fits_caller);
    if (user->is_administrator()) count(of_administrators, fits_caller);
  }
}

void Impact::merge(const Impact& other) {
  for (const auto share :
       {&Impact::per_second, &Impact::open, &Impact::of_nodes, &Impact::of_administrators}) {
    (this->*share).matched += (other.*share).matched;
    (this->*share).all += (other.*share).all;
  }
}

// Within each second the odds halve after every few samples, so a flood adds hardly any.
void RecentRequests::note(const request::RequestInfo& request) {
  if (request.received_at - second_began_ >= 1s) {
    second_began_ = request.received_at;
    taken_ = 0;
  }
  const uint32_t weight = uint32_t{1} << (taken_ / kSamplesPerStep);
  if ((random_() & (weight - 1)) != 0) return;
  ++taken_;
  const request::Caller& caller = *request.caller;
  Sample& sample = samples_.emplace_back(
      Sample{request.received_at, weight, caller.principal(), {}, std::string(caller.ip())});
  if (caller.presented() != nullptr) sample.certificate = *caller.presented();
  sample.head.set_method(request.head.method().substr(0, kMaxSampledBytes));
  sample.head.set_target(request.head.target().substr(0, kMaxSampledBytes));
  sample.head.add("user-agent",
                  request.head.get(http::Name::kUserAgent).substr(0, kMaxSampledBytes));
}

void RecentRequests::expire(TimePoint now) {
  while (!samples_.empty() && now - samples_.front().time > kSampleWindow) samples_.pop_front();
}

void RecentRequests::measure(const config::Match& match, TimePoint now, Impact& impact) const {
  if (samples_.empty()) return;
  const std::chrono::duration<double> span = std::max<Duration>(now - samples_.front().time, 1s);
  for (const Sample& sample : samples_) {
    const Who who(*sample.principal, sample.certificate ? &*sample.certificate : nullptr,
                  sample.ip);
    impact.add(match, who, sample.head, kube::classify(sample.head.method(), sample.head.target()),
               impact.per_second, sample.weight / span.count());
  }
}

}  // namespace kubefront::admit
