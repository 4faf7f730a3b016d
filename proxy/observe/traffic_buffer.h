#pragma once

#include <unordered_map>

#include "proxy/observe/caller_table.h"

namespace kubefront::observe {

// Sums one worker's traffic by source for a moment, so that a request costs a lookup and no lock.
class TrafficBuffer {
 public:
  TrafficBuffer(CallerTable& table, request::TokenTable& tokens) : table_(table), tokens_(tokens) {}

  // Tells the sources of one principal apart. A client can make two of its own collide, no more.
  static size_t hash_of(const request::RequestInfo& request);
  // The reference lasts until the next call.
  Traffic& of(const request::RequestInfo& request, size_t hash, TimePoint now);
  void flush(TimePoint now);

 private:
  struct Key {
    const request::Principal* principal;  // one connection's, so it implies the address
    size_t hash;

    bool operator==(const Key&) const = default;
  };
  struct HashKey {
    size_t operator()(const Key& key) const noexcept {
      return std::hash<const void*>()(key.principal) ^ key.hash;
    }
  };
  struct Entry {
    explicit Entry(const request::RequestInfo& request) : source(Source::of(request)) {}

    Source source;
    Traffic traffic;
  };

  CallerTable& table_;
  request::TokenTable& tokens_;
  std::unordered_map<Key, Entry, HashKey> entries_;
};

}  // namespace kubefront::observe
