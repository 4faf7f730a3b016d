#pragma once

#include <cstdint>
#include <string_view>

namespace kubefront::kube {

// Finds where a CBOR item ends, in bytes that arrive in pieces. It knows only definite lengths,
// which are all that Kubernetes writes.
class CborScanner {
 public:
  enum Major : uint8_t { kUnsigned, kNegative, kBytes, kText, kArray, kMap, kTag, kSimple };

  // Returns how many of `bytes` belong to the item. After its end, the next call begins another.
  size_t scan(std::string_view bytes);
  bool is_at_end() const { return items_ == 0 && argument_bytes_ == 0 && argument_ == 0; }
  // It has met what it cannot follow, and takes all further bytes.
  bool is_lost() const { return is_lost_; }

 private:
  void begin_head(uint8_t first);
  void end_head();

  uint64_t argument_ = 0;  // as far as it is read; then what is left of a string
  uint32_t items_ = 0;     // that are yet to begin
  uint8_t argument_bytes_ = 0;
  Major major_ = kUnsigned;
  bool is_lost_ = false;
};

}  // namespace kubefront::kube
