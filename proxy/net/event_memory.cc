#include "proxy/net/event_memory.h"

#include <event2/event.h>

#include <algorithm>
#include <cstring>
#include <memory_resource>
#include <mutex>

namespace kubefront::net {
namespace {

struct alignas(std::max_align_t) Header {
  size_t size;
};

std::pmr::memory_resource& pool() {
  // Never destroyed, since a thread may outlive main().
  static auto& instance =
      *new std::pmr::synchronized_pool_resource({.largest_required_pool_block = 64});
  return instance;
}

void* allocate(size_t size) noexcept {
  return new (pool().allocate(sizeof(Header) + size)) Header{size} + 1;
}

void release(void* block) noexcept {
  if (block == nullptr) return;
  Header* header = static_cast<Header*>(block) - 1;
  pool().deallocate(header, sizeof(Header) + header->size);
}

void* reallocate(void* old, size_t size) noexcept {
  void* block = allocate(size);
  if (old != nullptr)
    std::memcpy(block, old, std::min(size, (static_cast<Header*>(old) - 1)->size));
  release(old);
  return block;
}

}  // namespace

void pool_libevent_memory() {
  static std::once_flag once;
  std::call_once(once, event_set_mem_functions, allocate, reallocate, release);
}

}  // namespace kubefront::net
