#pragma once

#include <deque>
#include <random>

#include "proxy/admit/matching.h"

namespace kubefront::admit {

// How much of the traffic a match takes in, or the sum of several workers' parts of that.
struct Impact {
  struct Share {
    double matched = 0;
    double all = 0;
  };

  void add(const config::Match& match, const Who& who, const http::Head& head,
           const kube::RequestClass& kind, Share& share, double weight);
  void merge(const Impact& other);

  Share per_second;
  Share open;
  // These two go by who sent a request, whatever it asked for.
  Share of_nodes;
  Share of_administrators;
};

// A random sample of one worker's requests of the last seconds.
class RecentRequests {
 public:
  void note(const request::RequestInfo& request);
  // Call a few times a second.
  void expire(TimePoint now);
  void measure(const config::Match& match, TimePoint now, Impact& impact) const;

 private:
  struct Sample {
    TimePoint time;
    uint32_t weight;
    request::PrincipalPtr principal;
    std::optional<request::PresentedCertificate> certificate;
    std::string ip;
    http::Head head;  // only what rules read
  };

  std::deque<Sample> samples_;
  std::minstd_rand random_{std::random_device()()};
  TimePoint second_began_ = kLongAgo;
  uint32_t taken_ = 0;  // in this second
};

}  // namespace kubefront::admit
