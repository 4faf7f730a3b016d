#include "proxy/request/audit_id.h"

#include <array>

namespace kubefront::request {

AuditIds::AuditIds()
    : random_([] {
        std::random_device device;
        std::seed_seq seed{device(), device(), device(), device()};
        return std::mt19937_64(seed);
      }()) {}

// A UUID of version 4, like the apiserver's.
void AuditIds::add_if_missing(http::Head& request) {
  if (!request.get(http::Name::kAuditId).empty()) return;
  request.remove(http::Name::kAuditId);  // an empty one would hide ours
  auto id = std::to_array("xxxxxxxx-xxxx-4xxx-axxx-xxxxxxxxxxxx");
  std::array<uint64_t, 2> bits{random_(), random_()};
  for (size_t i = 0; i < id.size(); ++i) {
    if (id[i] != 'x') continue;
    uint64_t& half = bits[i < id.size() / 2 ? 0 : 1];
    id[i] = "0123456789abcdef"[half % 16];
    half /= 16;
  }
  request.add({http::Name::kAuditId, "audit-id", {id.data(), id.size() - 1}});
}

}  // namespace kubefront::request
