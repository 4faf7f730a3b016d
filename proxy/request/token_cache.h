#pragma once

#include <unordered_set>

#include "tls/digest.h"

namespace kubefront::request {

// The bearer tokens that an apiserver has accepted lately, by digest and in bounded space. An entry
// only picks a connection pool: it grants nothing.
class TokenCache {
 public:
  bool contains(const tls::Sha256& token);
  void insert(const tls::Sha256& token);
  void erase(const tls::Sha256& token);

 private:
  using Set = std::unordered_set<tls::Sha256, tls::DigestHash>;

  // When `recent_` fills up it becomes `older_`, so tokens in use stay and the others fade.
  Set recent_;
  Set older_;
};

}  // namespace kubefront::request
