#pragma once

#include <mutex>
#include <vector>

#include "proxy/base/metric.h"
#include "proxy/base/recent_map.h"
#include "proxy/request/presented_certificate.h"

namespace kubefront::observe {

// The apiserver's, so that alerts written for its histogram fit ours. In seconds.
inline constexpr std::array<int64_t, 14> kExpirationBounds{
    0,      1800,   3600,   7200,    21600,   43200,    86400,
    172800, 345600, 604800, 2592000, 7776000, 15552000, 31104000};

inline const MetricBy<tls::Rejection> kRejectedCertificates(
    "reason", {"client_certificates_rejected_total", "/rejected_certificates",
               "Requests whose certificate was not accepted."});

// The time left on clients' certificates. It counts requests, as the apiserver does.
struct CertificateStats {
  void count(const request::PresentedCertificate& certificate, int64_t now);
  void merge(const CertificateStats& other);

  std::array<uint64_t, kExpirationBounds.size() + 1> by_time_left{};  // not cumulative
  double total_seconds_left = 0;
};

struct SeenCertificate {
  tls::Sha256 sha256{};
  std::pmr::string subject{long_lived_memory()};
  std::pmr::string address{long_lived_memory()};  // the latest
  int64_t not_after = 0;
  int64_t last_seen = 0;
  int64_t logged_at = 0;
  std::optional<tls::Rejection> rejection;
};

// The certificates that clients have used lately, in bounded space. All workers share it.
class ClientCertificates {
 public:
  // How often a connection should call note(), and a rejected certificate is logged. In seconds.
  static constexpr int64_t kInterval = 60;

  void note(const request::PresentedCertificate& certificate, std::string_view address,
            int64_t now);
  // Call now and then.
  void expire(TimePoint now);
  // Soonest to expire first, and last those that no trusted CA vouches for. The limit holds for
  // the accepted and for the rejected ones, so that neither hide the others.
  std::vector<SeenCertificate> list(size_t at_most) const;
  size_t size() const;

 private:
  using Map = RecentMap<tls::Sha256, SeenCertificate, tls::DigestHash>;

  mutable std::mutex mutex_;
  Map trusted_{8192};   // whatever their dates
  Map untrusted_{128};  // apart, since anyone can make any number of these
};

}  // namespace kubefront::observe
