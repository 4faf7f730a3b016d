#include "proxy/observe/client_certificates.h"

#include <algorithm>

#include "proxy/base/log.h"

namespace kubefront::observe {

// Unlike the apiserver's, this histogram leaves out strangers, who could otherwise fire its alerts.
void CertificateStats::count(const request::PresentedCertificate& certificate, int64_t now) {
  if (certificate.fault) return;
  const int64_t left = certificate.window.not_after - now;
  ++by_time_left[std::ranges::lower_bound(kExpirationBounds, left) - kExpirationBounds.begin()];
  total_seconds_left += static_cast<double>(left);
}

void CertificateStats::merge(const CertificateStats& other) {
  add_each(by_time_left, other.by_time_left);
  total_seconds_left += other.total_seconds_left;
}

void ClientCertificates::note(const request::PresentedCertificate& certificate,
                              std::string_view address, int64_t now) {
  const std::lock_guard lock(mutex_);
  Map& map = certificate.fault ? untrusted_ : trusted_;
  SeenCertificate* seen = map.find(certificate.sha256);
  if (seen == nullptr) {
    (certificate.fault ? trusted_ : untrusted_).erase(certificate.sha256);  // the CAs have changed
    seen = &map.put(certificate.sha256, {.sha256 = certificate.sha256});
    seen->subject = certificate.subject;
  }
  seen->address = address;
  seen->not_after = certificate.window.not_after;
  seen->last_seen = now;
  seen->rejection = certificate.rejection_at(now);
  if (!seen->rejection || now - seen->logged_at < kInterval) return;
  seen->logged_at = now;
  // Each message has its own rate limit, so strangers cannot drown the cluster's own clients.
  log::warning(certificate.fault ? "rejected a client certificate"
                                 : "rejected a client certificate for its dates",
               {{"subject", certificate.subject},
                {"client", address},
                {"reason", to_string(*seen->rejection)},
                {"not_before", tls::format_time(certificate.window.not_before)},
                {"not_after", tls::format_time(certificate.window.not_after)},
                {"sha256", tls::to_hex(certificate.sha256)}});
}

void ClientCertificates::expire(TimePoint now) {
  const std::lock_guard lock(mutex_);
  trusted_.expire(now, 24h);
  untrusted_.expire(now, 1h);
}

std::vector<SeenCertificate> ClientCertificates::list(size_t at_most) const {
  std::vector<SeenCertificate> listed;
  size_t accepted = 0;
  size_t rejected = 0;
  const std::lock_guard lock(mutex_);
  for (const Map* map : {&trusted_, &untrusted_}) {
    std::vector<const SeenCertificate*> all;
    map->for_each([&](const tls::Sha256&, const SeenCertificate& seen) { all.push_back(&seen); });
    std::ranges::sort(all, {}, [](const SeenCertificate* seen) {
      return std::tie(seen->not_after, seen->subject);
    });
    for (const SeenCertificate* seen : all) {
      if ((seen->rejection ? rejected : accepted)++ < at_most) listed.push_back(*seen);
    }
  }
  return listed;
}

size_t ClientCertificates::size() const {
  const std::lock_guard lock(mutex_);
  return trusted_.size() + untrusted_.size();
}

}  // namespace kubefront::observe
