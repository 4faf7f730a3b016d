#pragma once

#include <algorithm>
#include <cstring>
#include <string_view>
#include <vector>

namespace kubefront::tls {

// Collects records, so that one system call sends them all. It keeps its memory.
class WireBuffer {
 public:
  // Room for `count` more bytes. Invalidates earlier pointers.
  char* extend(size_t count) {
    if (size_ + count > storage_.size()) storage_.resize(std::max(size_ + count, 2 * size_));
    size_ += count;
    return storage_.data() + size_ - count;
  }

  void append(std::string_view bytes) {
    if (!bytes.empty()) std::memcpy(extend(bytes.size()), bytes.data(), bytes.size());
  }

  void clear() { size_ = 0; }
  char* data() { return storage_.data(); }
  size_t size() const { return size_; }
  std::string_view view() const { return {storage_.data(), size_}; }

 private:
  std::vector<char> storage_;
  size_t size_ = 0;
};

}  // namespace kubefront::tls
