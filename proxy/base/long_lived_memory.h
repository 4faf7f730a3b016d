#pragma once

#include <memory_resource>

namespace kubefront {

// For small records that outlast the connections that caused them. From malloc, each would pin a
// page among those connections' memory, and little could be returned when the clients have gone.
// It never shrinks, so whatever uses it must have a bound.
inline std::pmr::memory_resource* long_lived_memory() {
  // Never destroyed, since a thread may outlive main().
  static auto& pool = *new std::pmr::synchronized_pool_resource(
      {.max_blocks_per_chunk = 512, .largest_required_pool_block = 4096});
  return &pool;
}

}  // namespace kubefront
