#pragma once

#include <sys/socket.h>

#include <filesystem>

#include "proxy/base/descriptor.h"

namespace kubefront::net {

// Non-blocking. On failure the descriptor is empty and `error` holds errno. Only its owner and root
// may connect to a socket that listens.
Descriptor listen_at(const std::filesystem::path& path, int& error);
Descriptor connect_to(const std::filesystem::path& path, int& error);

// The process at the other end, as the kernel knows it.
ucred peer_of(int fd);

}  // namespace kubefront::net
