#include "proxy/exchange/token_proofs.h"

#include <openssl/evp.h>

#include <array>
#include <cstring>
#include <utility>

#include "tls/handles.h"

namespace kubefront::exchange {

// A strong hash, so that nobody can make a bad token pass for a proven one.
uint64_t TokenProofs::hash(std::string_view token) {
  static const tls::Handle<EVP_MD, EVP_MD_free> sha256(EVP_MD_fetch(nullptr, "SHA256", nullptr));
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  EVP_Digest(token.data(), token.size(), digest.data(), nullptr, sha256.get(), nullptr);
  uint64_t start = 0;
  std::memcpy(&start, digest.data(), sizeof start);
  return start | 1;
}

bool TokenProofs::is_proven(uint64_t token) {
  if (recent_.contains(token)) return true;
  if (!older_.contains(token)) return false;
  prove(token);
  return true;
}

void TokenProofs::prove(uint64_t token) {
  constexpr size_t kGeneration = 16384;
  if (recent_.size() >= kGeneration) older_ = std::exchange(recent_, {});
  recent_.insert(token);
}

void TokenProofs::forget(uint64_t token) {
  recent_.erase(token);
  older_.erase(token);
}

}  // namespace kubefront::exchange
