#include "proxy/request/token_cache.h"

#include <utility>

namespace kubefront::request {

bool TokenCache::contains(const tls::Sha256& token) {
  if (recent_.contains(token)) return true;
  if (!older_.contains(token)) return false;
  insert(token);
  return true;
}

void TokenCache::insert(const tls::Sha256& token) {
  constexpr size_t kGeneration = 16384;
  if (recent_.size() >= kGeneration) older_ = std::exchange(recent_, {});
  recent_.insert(token);
}

void TokenCache::erase(const tls::Sha256& token) {
  recent_.erase(token);
  older_.erase(token);
}

}  // namespace kubefront::request
