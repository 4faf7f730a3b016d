#include "proxy/router/hello.h"

#include "files/strings.h"
#include "proxy/net/proxy_protocol.h"

namespace kubefront::router {
namespace {

using Result = Hello::Result;

constexpr char kHandshakeRecord = 22;
constexpr char kClientHello = 1;
constexpr size_t kRecordHeaderBytes = 5;
constexpr size_t kMessageHeaderBytes = 4;

// Reads past the end give nothing, and set `failed`.
class Reader {
 public:
  Reader(std::string_view bytes, bool& failed) : rest_(bytes), failed_(failed) {}

  std::string_view take(size_t count) {
    failed_ = failed_ || count > rest_.size();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  size_t number(size_t width) {
    size_t value = 0;
    for (const char byte : take(width)) value = value << 8 | static_cast<unsigned char>(byte);
    return value;
  }
  // What follows a length of `width` bytes.
  Reader vector(size_t width) { return {take(number(width)), failed_}; }
  std::string_view rest() const { return rest_; }

 private:
  std::string_view rest_;
  bool& failed_;
};

Hello incomplete(size_t needed) {
  return {needed <= kMaxHelloBytes ? Result::kIncomplete : Result::kInvalid, needed};
}

// RFC 6066, section 3.
Hello read_name(Reader extension, const bool& failed) {
  constexpr size_t kHostName = 0;
  constexpr size_t kLongestName = 255;
  Reader list = extension.vector(2);
  const bool is_host = list.number(1) == kHostName;
  std::string_view name = list.vector(2).rest();
  if (failed || !is_host || name.empty() || name.size() > kLongestName) return {Result::kInvalid};
  if (name.size() > 1 && name.ends_with('.')) name.remove_suffix(1);
  return {Result::kComplete, 0, files::lower_case(name)};
}

Hello read_body(std::string_view body) {
  constexpr size_t kVersionAndRandom = 2 + 32;
  constexpr size_t kServerName = 0;
  bool failed = false;
  Reader hello(body, failed);
  hello.take(kVersionAndRandom);
  hello.vector(1);  // session
  hello.vector(2);  // cipher suites
  hello.vector(1);  // compression
  if (!hello.rest().empty()) {
    for (Reader extensions = hello.vector(2); !extensions.rest().empty();) {
      const size_t type = extensions.number(2);
      const Reader extension = extensions.vector(2);
      if (type == kServerName) return read_name(extension, failed);
    }
  }
  return {failed ? Result::kInvalid : Result::kComplete};
}

// The message may be cut into any number of records.
Hello read_records(std::string_view bytes, size_t at) {
  if (bytes.size() <= at) return incomplete(at + 1);
  if (bytes[at] != kHandshakeRecord) return {Result::kComplete};
  bool ignored = false;
  for (std::string message;;) {
    if (bytes.size() < at + kRecordHeaderBytes) return incomplete(at + kRecordHeaderBytes);
    const size_t length = Reader(bytes.substr(at + 3), ignored).number(2);
    if (bytes[at] != kHandshakeRecord || length == 0) return {Result::kInvalid};
    at += kRecordHeaderBytes + length;
    if (bytes.size() < at) return incomplete(at);
    message.append(bytes.substr(at - length, length));
    if (message.front() != kClientHello) return {Result::kInvalid};
    if (message.size() < kMessageHeaderBytes) continue;
    const std::string_view whole = message;
    const size_t size = Reader(whole.substr(1), ignored).number(3);
    if (size > kMaxHelloBytes) return {Result::kInvalid};
    if (whole.size() >= kMessageHeaderBytes + size)
      return read_body(whole.substr(kMessageHeaderBytes, size));
  }
}

}  // namespace

Hello parse_hello(std::string_view bytes) {
  bytes = bytes.substr(0, kMaxHelloBytes);
  net::ProxyHeader header = net::parse_proxy_header(bytes);
  if (header.result == net::ProxyHeader::Result::kIncomplete) return incomplete(bytes.size() + 1);
  if (header.result == net::ProxyHeader::Result::kInvalid) return {Result::kInvalid};
  Hello hello = read_records(bytes, header.length);
  hello.destination = std::move(header.destination);
  return hello;
}

}  // namespace kubefront::router
