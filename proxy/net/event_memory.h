#pragma once

namespace kubefront::net {

// libevent keeps a small record for each descriptor number that it has ever seen. From malloc, each
// would lie among its connection's memory and pin a page of it for good. This gives libevent a pool
// of its own. Call it before any other use of libevent; further calls do nothing.
void pool_libevent_memory();

}  // namespace kubefront::net
