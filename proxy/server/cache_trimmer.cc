#include "proxy/server/cache_trimmer.h"

#include <algorithm>
#include <vector>

#include "proxy/base/byte_queue.h"

namespace kubefront::server {
namespace {

// glibc keeps seven freed blocks of each small size for each thread, and has no call to let them
// go. After a burst they lie far apart and pin a page each, so swap them for new, adjacent ones.
void renew_malloc_cache() {
  constexpr size_t kBlocksPerSize = 7;
  constexpr size_t kLargestSize = 1032;
  std::vector<std::unique_ptr<char[]>> blocks;
  for (int round = 0; round < 2; ++round) {
    for (size_t size = 24; size <= kLargestSize; size += 16) {
      for (size_t i = 0; i < kBlocksPerSize; ++i) blocks.push_back(std::make_unique<char[]>(size));
    }
  }
  while (!blocks.empty()) blocks.pop_back();  // the new ones first, which fill the cache
}

}  // namespace

void CacheTrimmer::sweep(size_t load, TimePoint now) {
  constexpr size_t kSmallLoad = 64;
  recent_peak_ = std::max(recent_peak_, load);
  if (now < next_) return;
  next_ = now + 1s;
  ByteQueue::trim_pool();
  if (recent_peak_ > 2 * load + kSmallLoad) renew_malloc_cache();
  recent_peak_ -= recent_peak_ / 4;
}

}  // namespace kubefront::server
