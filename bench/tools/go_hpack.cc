#include "bench/tools/go_hpack.h"

#include <algorithm>
#include <array>

#include "bench/tools/program.h"

namespace kubefront::bench {
namespace {

// RFC 7541.
constexpr size_t kTableSize = 4096;
constexpr size_t kFirstDynamicIndex = 62;
constexpr uint8_t kIndexed = 0x80;
constexpr uint8_t kLiteralToIndex = 0x40;
constexpr std::array<std::pair<std::string_view, uint8_t>, 8> kStaticNames{{{":authority", 1},
                                                                            {":method", 2},
                                                                            {":path", 4},
                                                                            {":scheme", 7},
                                                                            {"accept-encoding", 16},
                                                                            {"accept", 19},
                                                                            {"authorization", 23},
                                                                            {"user-agent", 58}}};

void put_index(size_t index, std::string& out) {
  constexpr size_t kPrefixMax = 127;
  out += static_cast<char>(kIndexed | std::min(index, kPrefixMax));
  if (index >= kPrefixMax) out += static_cast<char>(index - kPrefixMax);  // the table is that small
}

}  // namespace

GoHpack::GoHpack() {
  nghttp2_hd_deflater* made = nullptr;
  require(nghttp2_hd_deflate_new(&made, kTableSize) == 0, "start HPACK");
  huffman_.reset(made);
}

std::string GoHpack::encode(std::span<const nghttp2_nv> fields) {
  std::string block;
  for (const nghttp2_nv& field : fields) {
    Entry entry{{field.name, field.name + field.namelen},
                {field.value, field.value + field.valuelen}};
    const auto* named =
        std::ranges::find(kStaticNames, entry.name, [](auto& each) { return each.first; });
    require(named != kStaticNames.end(), "encode the field " + entry.name);
    if (entry.value == "GET" || entry.value == "https") {
      put_index(named->second, block);
    } else if (const auto known = std::ranges::find(table_, entry); known != table_.end()) {
      put_index(kFirstDynamicIndex + static_cast<size_t>(known - table_.begin()), block);
    } else {
      block.append(1, static_cast<char>(kLiteralToIndex | named->second))
          .append(literal(entry.value));
      table_size_ += table_.emplace_front(std::move(entry)).size();
      for (; table_size_ > kTableSize; table_.pop_back()) table_size_ -= table_.back().size();
    }
  }
  return block;
}

// With its length, and Huffman-coded if that is shorter. It is cut from a field named `x`.
std::string GoHpack::literal(const std::string& text) {
  constexpr ssize_t kBeforeValue = 3;
  std::basic_string<uint8_t> name{'x'};
  std::basic_string<uint8_t> value(text.begin(), text.end());
  const nghttp2_nv field{name.data(), value.data(), 1, value.size(), NGHTTP2_NV_FLAG_NO_INDEX};
  std::basic_string<uint8_t> out(text.size() + 32, 0);
  const ssize_t size = nghttp2_hd_deflate_hd(huffman_.get(), out.data(), out.size(), &field, 1);
  require(size > kBeforeValue, "encode a field");
  return {out.begin() + kBeforeValue, out.begin() + size};
}

}  // namespace kubefront::bench
