#pragma once

#include <cstddef>
#include <cstdint>

// How the process's descriptors are divided. Each use stops short of the limit by a margin, which
// is kept for the uses below it. The last of them are for health checks and the admin listener.
namespace kubefront::net {

enum class DescriptorUse : uint8_t {
  kOptional,        // what only saves time: idle connections, pipes
  kClient,          // a client's connection
  kBackendForFew,   // a backend connection for watches, or for one request
  kBackendForMany,  // one that every client's ordinary requests share
};

// Call at the start, and again now and then: the limit can be changed from outside.
void read_descriptor_limit();

// How many may be open in all, before one more is refused for this use.
size_t descriptor_ceiling(DescriptorUse use);
bool has_descriptor_for(DescriptorUse use);

}  // namespace kubefront::net
