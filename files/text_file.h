#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace kubefront::files {

inline constexpr size_t kMaxFileBytes = size_t{1} << 20;

// Throws Error.
std::string read_bytes(const std::filesystem::path& path, size_t max_bytes = kMaxFileBytes);

// For formats that are ASCII, such as PEM, and so need no decoding: the text with LF line ends,
// however it was saved. UTF-8 passes through. Throws Error.
std::string read_text(const std::filesystem::path& path, size_t max_bytes = kMaxFileBytes);

// Replaces the file, durably, so that a reader sees the old or the new content. Throws Error.
void write_atomically(const std::filesystem::path& path, std::string_view content, mode_t mode);

}  // namespace kubefront::files
