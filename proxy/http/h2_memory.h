#pragma once

#include <nghttp2/nghttp2.h>

namespace kubefront::http {

// malloc, but for one thing. Each nghttp2 session allocates a 16 KiB frame buffer, and ours touch
// only its start: DATA and header fields go around it. So its pages are handed back to the kernel,
// which supplies them again should they ever be written. That saves 14 KiB a connection.
nghttp2_mem* sparse_allocator();

}  // namespace kubefront::http
