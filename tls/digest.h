#pragma once

#include <array>
#include <string>
#include <string_view>

#include "tls/handles.h"

namespace kubefront::tls {

using Sha256 = std::array<unsigned char, 32>;

Sha256 sha256(std::string_view bytes);
Sha256 sha256(const X509* certificate);  // of the DER
std::string to_hex(const Sha256& digest);

}  // namespace kubefront::tls
