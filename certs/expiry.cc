#include "certs/expiry.h"

#include <fmt/core.h>

namespace kubefront::certs {
namespace {

std::string roughly(int64_t seconds) {
  for (const auto& [size, unit] : {std::pair{86400, "days"}, {3600, "hours"}, {60, "minutes"}}) {
    if (seconds / size >= 2) return fmt::format("{} {}", (seconds + size / 2) / size, unit);
  }
  return fmt::format("{} second{}", seconds, seconds == 1 ? "" : "s");
}

}  // namespace

std::string describe_dates(const tls::Window& window, int64_t now) {
  const std::string end = tls::format_time(window.not_after);
  if (now > window.not_after) {
    return fmt::format("expired {} ago, at {}", roughly(now - window.not_after), end);
  }
  if (now < window.not_before) return "is not valid until " + tls::format_time(window.not_before);
  return fmt::format("expires in {}, at {}", roughly(window.not_after - now), end);
}

std::string describe_old_ca(const tls::Validity& validity, int64_t now) {
  if (validity.soonest_end == validity.not_after || now > validity.not_after ||
      now < validity.not_before)
    return "";
  return "holds a CA that " + describe_dates({validity.not_before, validity.soonest_end}, now);
}

}  // namespace kubefront::certs
