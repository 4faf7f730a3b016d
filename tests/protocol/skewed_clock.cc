// Preloaded into kubefront, this puts the time of day $CLOCK_SKEW seconds ahead.

#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved
extern "C" int clock_gettime(clockid_t clock, timespec* now) noexcept {
  const auto result = static_cast<int>(syscall(SYS_clock_gettime, clock, now));
  const char* skew = clock == CLOCK_REALTIME ? std::getenv("CLOCK_SKEW") : nullptr;
  if (skew != nullptr) now->tv_sec += std::strtol(skew, nullptr, 10);
  return result;
}

extern "C" time_t time(time_t* copy) noexcept {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  if (copy != nullptr) *copy = now.tv_sec;
  return now.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
