#pragma once

#include <algorithm>
#include <cstddef>

namespace kubefront::lists {

// How many expensive lists may run at once. It grows by one for each round of lists that were not
// much slower than at their best, and shrinks by a quarter for each round that was.
class AdaptiveLimit {
 public:
  static constexpr size_t kFirst = 4;

  size_t get() const { return static_cast<size_t>(limit_); }

  void note_finished(size_t running, double slowdown) {
    // By Little's law, so many of them were only waiting for a processor.
    const double surplus = static_cast<double>(running) * (1 - 1 / slowdown);
    if (slowdown > kToleratedSlowdown && surplus > kToleratedSurplus) return note_overload();
    if (running >= get()) limit_ = std::min(limit_ + 1 / limit_, kMost);
  }
  void note_overload() { limit_ = std::max(limit_ - 0.25, kLeast); }

 private:
  static constexpr double kLeast = 2;
  static constexpr double kMost = 256;
  static constexpr double kToleratedSlowdown = 2;
  static constexpr double kToleratedSurplus = 3;

  double limit_ = kFirst;
};

}  // namespace kubefront::lists
