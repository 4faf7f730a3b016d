#include "proxy/router/hello.h"

#include <gtest/gtest.h>

namespace kubefront::router {
namespace {

using namespace std::string_literals;
using Result = Hello::Result;

std::string sized(size_t width, const std::string& bytes) {
  std::string length;
  while (width-- > 0) length += static_cast<char>(bytes.size() >> (8 * width));
  return length + bytes;
}

std::string name_extension(const std::string& name) {
  return "\0\0"s + sized(2, sized(2, '\0' + sized(2, name)));
}

std::string hello_with(const std::string& extensions, size_t record_bytes = 16384) {
  const std::string message =
      '\1' + sized(3, "\3\3" + std::string(32, 'r') + sized(1, "") + sized(2, "\x13\1") +
                          sized(1, "\0"s) + sized(2, extensions));
  std::string records;
  for (size_t at = 0; at < message.size(); at += record_bytes)
    records += "\x16\3\1" + sized(2, message.substr(at, record_bytes));
  return records;
}

std::string padding(size_t bytes) {
  return "\0\x15"s + sized(2, std::string(bytes, 0));
}

TEST(Hello, WaitsForAllOfItHoweverItIsCut) {
  for (const std::string& header : {""s, "PROXY TCP4 192.0.2.1 192.0.2.2 1 443\r\n"s}) {
    for (const size_t record_bytes : {1, 3, 100, 16384}) {
      const std::string bytes =
          header + hello_with(padding(300) + name_extension("API.Example.com."), record_bytes);
      for (size_t length = 0; length < bytes.size(); ++length) {
        const Hello early = parse_hello(bytes.substr(0, length));
        ASSERT_EQ(early.result, Result::kIncomplete);
        ASSERT_TRUE(early.needed > length && early.needed <= bytes.size());
      }
      const Hello hello = parse_hello(bytes + "early data");
      EXPECT_EQ(hello.result, Result::kComplete);
      EXPECT_EQ(hello.name, "api.example.com");
      EXPECT_EQ(hello.destination.port, header.empty() ? 0 : 443);
    }
  }
}

TEST(Hello, MayHaveNoName) {
  for (const std::string& bytes : {hello_with(""), hello_with(padding(5)), "GET / HTTP/1.1"s}) {
    EXPECT_EQ(parse_hello(bytes).result, Result::kComplete);
    EXPECT_EQ(parse_hello(bytes).name, "");
  }
}

TEST(Hello, RefusesWhatIsBrokenOrTooLarge) {
  for (const std::string& bytes :
       {hello_with(name_extension("")), hello_with(name_extension(std::string(256, 'a'))),
        hello_with(name_extension("abc").substr(0, 10)), hello_with(padding(kMaxHelloBytes)),
        hello_with(padding(6000), 1), "\x16\3\1\0\0"s, "\x16\3\1\0\1\2"s,
        "\x16\3\1\0\1\1\x17\3\3\0\1"s, "PROXY nonsense\r\n"s}) {
    EXPECT_EQ(parse_hello(bytes).result, Result::kInvalid);
  }
}

}  // namespace
}  // namespace kubefront::router
