#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <random>
#include <string_view>
#include <vector>

// Each target defines this, and includes this header once.
void fuzz(std::string_view input);

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): libFuzzer's entry.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}

inline void require(bool holds, const char* property) {
  if (holds) return;
  std::fprintf(stderr, "broken property: %s\n", property);
  std::abort();
}

// Hands over the input as a network might: in pieces, whose sizes follow from the input itself.
// Each is a block of its own, so that a sanitizer sees any read past it or any view kept of it.
template <class Consume>
void in_pieces(std::string_view input, Consume consume) {
  std::minstd_rand random(std::hash<std::string_view>()(input));
  while (!input.empty()) {
    const std::string_view piece = input.substr(0, 1 + random() % (2U << random() % 10));
    const std::vector<char> block(piece.begin(), piece.end());
    consume(std::string_view(block.data(), block.size()));
    input.remove_prefix(piece.size());
  }
}
