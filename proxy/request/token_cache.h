#pragma once

#include <variant>

#include "proxy/base/recent_map.h"
#include "tls/digest.h"

namespace kubefront::request {

// The bearer tokens that an apiserver has accepted lately, by digest and in bounded space. An entry
// only picks a connection pool: it grants nothing.
class TokenCache {
 public:
  bool contains(const tls::Sha256& token) { return tokens_.find(token) != nullptr; }
  void insert(const tls::Sha256& token) {
    if (!contains(token)) tokens_.put(token, {});
  }
  void erase(const tls::Sha256& token) { tokens_.erase(token); }

 private:
  // The newer half alone holds a large cluster's pods.
  RecentMap<tls::Sha256, std::monostate, tls::DigestHash> tokens_{32768};
};

}  // namespace kubefront::request
