#pragma once

#include <string>
#include <vector>

#include "tls/handles.h"

// Key types by name: `ecdsa-p256`, `rsa-2048` and so on.
namespace kubefront::certs {

inline constexpr const char* kDefaultKeyType = "ecdsa-p256";

// Those that generate_key makes. `ecdsa` and `rsa` stand for the smallest of each.
std::vector<std::string> key_types();

tls::KeyPtr generate_key(const std::string& type);  // throws Error

std::string key_type_of(const X509* certificate);

}  // namespace kubefront::certs
