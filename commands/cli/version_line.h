#pragma once

#include <string>

namespace kubefront::cli {

// Such as "kubefront 0.2.0 (OpenSSL 3.5.10, ...)". Scripts take the second word of the output, so
// it stays one line.
std::string version_line();

}  // namespace kubefront::cli
