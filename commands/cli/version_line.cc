#include "commands/cli/version_line.h"

#include <event2/event.h>
#include <fmt/core.h>
#include <nghttp2/nghttp2.h>
#include <openssl/crypto.h>
#include <zlib.h>

#include "version.h"

namespace kubefront::cli {

std::string version_line() {
  return fmt::format("kubefront {} (OpenSSL {}, nghttp2 {}, libevent {}, zlib {}, {})", kVersion,
                     OpenSSL_version(OPENSSL_FULL_VERSION_STRING), nghttp2_version(0)->version_str,
                     event_get_version(), zlibVersion(), kBuiltWith);
}

}  // namespace kubefront::cli
