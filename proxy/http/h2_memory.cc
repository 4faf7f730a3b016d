#include "proxy/http/h2_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>

#include "proxy/http/h2_fields.h"

namespace kubefront::http {
namespace {

constexpr size_t kFrameBufferSize = kFrameHeaderSize + 1 + kDefaultFrameSize;

void* reallocate(void* old, size_t size, void* /*user*/) {
  if (old != nullptr || size != kFrameBufferSize) return std::realloc(old, size);
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  void* block = std::malloc(size + page);
  if (block == nullptr) return block;
  // It then ends where a page does, so that its last page can be handed back too.
  size += -(reinterpret_cast<uintptr_t>(block) + size) % page;
  if (void* shrunk = std::realloc(block, size)) block = shrunk;
  void* first_page = block;
  if (std::align(page, page, first_page, size) != nullptr) {
    madvise(first_page, size / page * page, MADV_DONTNEED);
  }
  return block;
}

}  // namespace

nghttp2_mem* sparse_allocator() {
  static nghttp2_mem allocator{
      nullptr, [](size_t size, void*) { return std::malloc(size); },
      [](void* block, void*) { std::free(block); },
      [](size_t count, size_t size, void*) { return std::calloc(count, size); }, reallocate};
  return &allocator;
}

}  // namespace kubefront::http
