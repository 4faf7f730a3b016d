// Preloaded into kubefront, this counts what its workers call, in the file that
// $CALL_COUNTS names. The order of the counters is that of test_costs.py.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <string_view>

extern "C" void* __libc_malloc(size_t size) noexcept;
extern "C" void* __libc_calloc(size_t count, size_t size) noexcept;
extern "C" void* __libc_realloc(void* old, size_t size) noexcept;

namespace {

enum Counter { kAllocations, kReads, kWrites, kPollChanges, kCounters };

std::atomic<uint64_t>* counts = nullptr;

__attribute__((constructor)) void map_counts() {
  const int fd = open(std::getenv("CALL_COUNTS"), O_RDWR | O_CLOEXEC);
  void* mapped = mmap(nullptr, kCounters * sizeof *counts, PROT_WRITE, MAP_SHARED, fd, 0);
  if (mapped == MAP_FAILED) std::abort();
  counts = static_cast<std::atomic<uint64_t>*>(mapped);
  close(fd);
}

void count(Counter counter) {
  std::array<char, 16> thread{};
  prctl(PR_GET_NAME, thread.data());
  if (counts != nullptr && std::string_view(thread.data()) == "kubefront-work") ++counts[counter];
}

template <class Function>
Function* original(Function* /*ours*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

void* malloc(size_t size) noexcept {
  count(kAllocations);
  return __libc_malloc(size);
}

void* calloc(size_t members, size_t size) noexcept {
  count(kAllocations);
  return __libc_calloc(members, size);
}

void* realloc(void* old, size_t size) noexcept {
  count(kAllocations);
  return __libc_realloc(old, size);
}

ssize_t recv(int fd, void* to, size_t size, int flags) {
  count(kReads);
  return recvfrom(fd, to, size, flags, nullptr, nullptr);
}

ssize_t send(int fd, const void* from, size_t size, int flags) {
  count(kWrites);
  return sendto(fd, from, size, flags, nullptr, 0);
}

ssize_t sendmsg(int fd, const msghdr* message, int flags) {
  static auto* const next = original(sendmsg, "sendmsg");
  count(kWrites);
  return next(fd, message, flags);
}

int epoll_ctl(int poller, int operation, int fd, epoll_event* event) noexcept {
  static auto* const next = original(epoll_ctl, "epoll_ctl");
  count(kPollChanges);
  return next(poller, operation, fd, event);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
