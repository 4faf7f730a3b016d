#include "proxy/net/descriptor_budget.h"

#include <sys/resource.h>

#include <algorithm>

#include "proxy/base/descriptor.h"

namespace kubefront::net {
namespace {

std::atomic<size_t> descriptor_limit{size_t{1} << 20};

}  // namespace

void read_descriptor_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) == 0) descriptor_limit = limit.rlim_cur;
}

size_t descriptor_ceiling(DescriptorUse use) {
  const size_t limit = descriptor_limit;
  const size_t margin = std::min(limit / 2, 64 + limit / 8);
  switch (use) {
    case DescriptorUse::kOptional: return (limit - margin) / 8 * 7;
    case DescriptorUse::kClient: return limit - margin;
    case DescriptorUse::kBackendForFew: return limit - std::min<size_t>(margin * 5 / 8, 512);
    case DescriptorUse::kBackendForMany: break;
  }
  return limit - std::min<size_t>(margin / 2, 256);
}

bool has_descriptor_for(DescriptorUse use) {
  return Descriptor::open_count() < descriptor_ceiling(use);
}

}  // namespace kubefront::net
