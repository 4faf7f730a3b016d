#pragma once

#include <array>
#include <cstring>
#include <string>
#include <string_view>

#include "tls/handles.h"

namespace kubefront::tls {

using Sha256 = std::array<unsigned char, 32>;

// A digest is as good a hash as any.
struct DigestHash {
  size_t operator()(const Sha256& digest) const noexcept {
    size_t start = 0;
    std::memcpy(&start, digest.data(), sizeof start);
    return start;
  }
};

Sha256 sha256(std::string_view bytes);
Sha256 sha256(const X509* certificate);  // of the DER
std::string to_hex(const Sha256& digest);

// 128 bits that nobody can guess, in hex.
std::string random_secret();

}  // namespace kubefront::tls
