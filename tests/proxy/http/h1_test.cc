#include <gtest/gtest.h>

#include <string>

#include "proxy/http/h1_body.h"

namespace kubefront::http {
namespace {

using namespace std::string_literals;
using HeadResult = H1HeadReader::Result;
using BodyResult = H1BodyReader::Result;

// The head as we would write it, or why it is refused. It arrives in two pieces.
std::string rewrite(const std::string& text, size_t split) {
  H1HeadReader reader(H1HeadReader::Kind::kRequest);
  H1Head parsed;
  std::string_view input = std::string_view{text}.substr(0, split);
  HeadResult result = reader.read(input, 400, 50, parsed);
  if (result == HeadResult::kIncomplete) {
    input = std::string_view{text}.substr(split - input.size());
    result = reader.read(input, 400, 50, parsed);
  }
  if (result == HeadResult::kIncomplete) return "incomplete";
  if (result == HeadResult::kRefused) {
    return reader.violation() == Violation::kMalformed  ? "malformed"
           : reader.violation() == Violation::kUrlBytes ? "long url"
                                                        : "large head";
  }
  ByteQueue out;
  write_h1_head(parsed.head, nullptr, parsed.chunked ? Framing::kChunked : Framing::kNone, "", out);
  return std::string(out.front());
}

TEST(H1Head, GivesOneResultWhereverItsBytesAreSplit) {
  const std::string start = "POST /a HTTP/1.1\r\nHost: h\r\n";
  const std::string written = "POST /a HTTP/1.1\r\nhost: h\r\n";
  const std::pair<std::string, std::string> cases[] = {
      {"\r\n" + start + "X-A:  1 \r\nX-A: 2\r\n\r\n", written + "x-a: 1\r\nx-a: 2\r\n\r\n"},
      {"POST https://h/a HTTP/1.1\r\nHost: other\r\n\r\n", written + "\r\n"},
      {start + "Connection: X-A, content-length\r\nX-A: 1\r\nTE: x\r\nContent-Length: 3\r\n\r\n",
       written + "content-length: 3\r\n\r\n"},
      {start + "Upgrade: SPDY/3.1\r\n\r\n", written + "\r\n"},
      {start + "Transfer-Encoding: Chunked\r\n\r\n",
       written + "transfer-encoding: chunked\r\n\r\n"},
      {start + "Transfer-Encoding: chunked\r\nContent-Length: 3\r\n\r\n", "malformed"},
      {start + "Content-Length: 3\r\nTransfer-Encoding: chunked\r\n\r\n", "malformed"},
      {start + "Transfer-Encoding: gzip, chunked\r\n\r\n", "malformed"},
      {start + "Transfer-Encoding: identity\r\n\r\n", "malformed"},
      {start + "Content-Length: 3\r\nContent-Length: 4\r\n\r\n", "malformed"},
      {start + "Content-Length: +3\r\n\r\n", "malformed"},
      {start + "X-A : 1\r\n\r\n", "malformed"},
      {start + "X-A: 1\r\n 2\r\n\r\n", "malformed"},
      {start + "X-A: 1\rX-B: 2\r\n\r\n", "malformed"},
      {start + "X-A: 1\n\n", "malformed"},
      {start + "X-A: \0\r\n\r\n"s, "malformed"},
      {start + "Host: again\r\n\r\n", "malformed"},
      {"GET / HTTP/1.1\r\n\r\n", "malformed"},
      {"GET /" + std::string(50, 'a') + " HTTP/1.1\r\nHost: h\r\n\r\n", "long url"},
      {start + "X-A: " + std::string(400, 'a'), "large head"},
      {start +
           "a:b\r\na:b\r\na:b\r\na:b\r\na:b\r\na:b\r\na:b\r\na:b\r\na:b\r\na:b\r\na:b\r\na:b\r\n",
       "large head"},
      {start, "incomplete"},
  };
  for (const auto& [text, expected] : cases) {
    for (size_t split = 0; split <= text.size(); ++split) {
      ASSERT_EQ(rewrite(text, split), expected) << text << " split at " << split;
    }
  }
}

// The body, a bar, and what is left over.
std::string unchunk(std::string_view text, size_t split) {
  H1BodyReader reader(Framing::kChunked, 0);
  std::string body;
  std::string rest;
  BodyResult result = BodyResult::kNeedMore;
  for (std::string_view input : {text.substr(0, split), text.substr(split)}) {
    std::string_view data;
    while ((result = reader.read(input, data)) == BodyResult::kData) body.append(data);
    if (result == BodyResult::kMalformed) return "malformed";
    rest.append(input);
  }
  return result == BodyResult::kEnd ? body + "|" + rest : "incomplete";
}

TEST(H1Body, ChunksGiveOneResultWhereverTheirBytesAreSplit) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"2\r\nab\r\nA;x=\"y\"\r\n0123456789\r\n0\r\n\r\nGET", "ab0123456789|GET"},
      {"1\r\na\r\n000\r\nX-Remote-User: root\r\n\r\n", "a|"},
      {"1\r\na\r\n0\r\n", "incomplete"},
      {"1\r\nab\r\n0\r\n\r\n", "malformed"},
      {"1\na\r\n0\r\n\r\n", "malformed"},
      {"1;x\ny\r\na\r\n0\r\n\r\n", "malformed"},
      {"0x1\r\na\r\n0\r\n\r\n", "malformed"},
      {"-1\r\n", "malformed"},
      {"1 \r\na\r\n0\r\n\r\n", "malformed"},
      {"\r\n", "malformed"},
      {"10000000000000001\r\na\r\n0\r\n\r\n", "malformed"},
      {"0\r\nX: 1\n\r\n", "malformed"},
  };
  for (const auto& [text, expected] : cases) {
    for (size_t split = 0; split <= text.size(); ++split) {
      ASSERT_EQ(unchunk(text, split), expected) << text << " split at " << split;
    }
  }
}

TEST(H1Body, NoByteIsWrittenPastTheAnnouncedLength) {
  ByteQueue out;
  H1BodyWriter writer(Framing::kLength, 3);
  EXPECT_TRUE(writer.write("ab", out));
  EXPECT_FALSE(writer.end(out));
  EXPECT_FALSE(writer.write("cGET", out));
  EXPECT_EQ(out.front(), "ab");
}

}  // namespace
}  // namespace kubefront::http
