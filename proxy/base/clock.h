#pragma once

#include <chrono>

namespace kubefront {

using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;
using Duration = Clock::duration;
using namespace std::chrono_literals;

// Earlier than any reading of the clock, and still safe to subtract from one.
inline constexpr TimePoint kLongAgo{-std::chrono::hours(24 * 365)};

}  // namespace kubefront
