#include "proxy/kube/cbor_scanner.h"

#include <algorithm>

namespace kubefront::kube {

size_t CborScanner::scan(std::string_view bytes) {
  if (is_at_end()) items_ = 1;
  size_t used = 0;
  while (used < bytes.size() && !is_at_end() && !is_lost_) {
    if (argument_bytes_ > 0) {
      argument_ = argument_ << 8 | static_cast<uint8_t>(bytes[used++]);
      if (--argument_bytes_ == 0) end_head();
    } else if (argument_ > 0) {
      const size_t skipped = std::min<uint64_t>(argument_, bytes.size() - used);
      argument_ -= skipped;
      used += skipped;
    } else {
      begin_head(static_cast<uint8_t>(bytes[used++]));
    }
  }
  return is_lost_ ? bytes.size() : used;
}

void CborScanner::begin_head(uint8_t first) {
  --items_;
  major_ = static_cast<Major>(first >> 5);
  const uint8_t size = first & 31;
  if (size < 24) {
    argument_ = size;
    end_head();
  } else if (size < 28) {
    argument_bytes_ = static_cast<uint8_t>(1 << (size - 24));
  } else {
    is_lost_ = true;
  }
}

void CborScanner::end_head() {
  constexpr uint64_t kMostItems = 1 << 28;
  if (major_ == kBytes || major_ == kText) return;
  const uint64_t count = major_ == kTag ? 1 : major_ == kArray || major_ == kMap ? argument_ : 0;
  argument_ = 0;
  is_lost_ = count > kMostItems || items_ > kMostItems;
  if (!is_lost_) items_ += static_cast<uint32_t>(major_ == kMap ? 2 * count : count);
}

}  // namespace kubefront::kube
