#pragma once

#include <nghttp2/nghttp2.h>

#include <deque>
#include <span>
#include <string>

#include "tls/handles.h"

namespace kubefront::bench {

// Encodes header fields as Go does, which nghttp2 cannot be told to: every field enters the dynamic
// table, the token and the path too. So a token is sent again only after new paths have evicted it.
class GoHpack {
 public:
  GoHpack();

  std::string encode(std::span<const nghttp2_nv> fields);

 private:
  struct Entry {
    std::string name;
    std::string value;
    size_t size() const { return name.size() + value.size() + 32; }
    bool operator==(const Entry&) const = default;
  };

  std::string literal(const std::string& text);

  tls::Handle<nghttp2_hd_deflater, nghttp2_hd_deflate_del> huffman_;
  std::deque<Entry> table_;  // newest first
  size_t table_size_ = 0;
};

}  // namespace kubefront::bench
