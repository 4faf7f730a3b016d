#pragma once

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

namespace kubefront::files {

// The file as UTF-8 with LF line ends and no byte-order mark, however it was saved. Throws Error.
std::string read_text(const std::filesystem::path& path, size_t max_bytes = size_t{1} << 20);

// The same for bytes from elsewhere. `origin` names them in errors.
std::string decode_text(std::string_view bytes, const std::string& origin);

// Replaces the file, durably, so that a reader sees the old or the new content. Throws Error.
void write_atomically(const std::filesystem::path& path, std::string_view content, mode_t mode);

}  // namespace kubefront::files
