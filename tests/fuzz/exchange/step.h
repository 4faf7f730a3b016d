#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace kubefront::script {

// The arguments on one line of a script. Any bytes are valid, and missing ones read as `0`.
class Step {
 public:
  explicit Step(std::string_view arguments) : rest_(arguments) {}

  // One byte. A digit stands for itself, and `a` for ten.
  size_t below(size_t limit) {
    if (rest_.empty()) return 0;
    const char byte = rest_.front();
    rest_.remove_prefix(1);
    return static_cast<uint8_t>(byte >= 'a' ? byte - 'a' + 10 : byte - '0') % limit;
  }
  template <class List>
  auto& one_of(List& list) {
    return list[below(list.size())];
  }
  template <class Enum>
  Enum choice() {
    return static_cast<Enum>(below(static_cast<size_t>(Enum::kCount)));
  }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
};

}  // namespace kubefront::script
