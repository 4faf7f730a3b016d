#include "tls/digest.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <openssl/rand.h>

#include "files/error.h"

namespace kubefront::tls {
namespace {

// Fetched once, since EVP_sha256() takes a lock on each use.
const EVP_MD* algorithm() {
  static const Handle<EVP_MD, EVP_MD_free> handle(EVP_MD_fetch(nullptr, "SHA256", nullptr));
  return handle.get();
}

}  // namespace

Sha256 sha256(std::string_view bytes) {
  Sha256 digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, algorithm(), nullptr) != 1) {
    throw std::bad_alloc();  // a digest of zeros would make two tokens one
  }
  return digest;
}

Sha256 sha256(const X509* certificate) {
  Sha256 digest{};
  X509_digest(certificate, algorithm(), digest.data(), nullptr);
  return digest;
}

std::string to_hex(const Sha256& digest) {
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::string random_secret() {
  std::array<unsigned char, 16> bytes{};
  if (RAND_bytes(bytes.data(), bytes.size()) != 1) throw Error("the system gives no random bytes");
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace kubefront::tls
