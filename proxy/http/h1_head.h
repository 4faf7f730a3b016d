#pragma once

#include <string>
#include <string_view>

#include "proxy/http/connection.h"
#include "proxy/http/head.h"

// HTTP/1.1 heads, read and written. Whatever two parsers could read differently is refused.
namespace kubefront::http {

struct H1Head {
  Head head;
  bool chunked = false;
  bool keep_alive = true;
  bool http10 = false;
  bool expects_continue = false;
};

class H1HeadReader {
 public:
  enum class Kind : uint8_t { kRequest, kResponse };
  enum class Result : uint8_t { kIncomplete, kComplete, kRefused };

  explicit H1HeadReader(Kind kind) : kind_(kind) {}

  // Consumes nothing of an incomplete head: call again with the same bytes and more.
  Result read(std::string_view& input, size_t max_head_bytes, size_t max_url_bytes, H1Head& out);

  Violation violation() const { return violation_; }
  std::string_view reason() const { return reason_; }

 private:
  Result find_end(std::string_view input);
  Result refuse(Violation violation, const char* reason);

  Kind kind_;
  Violation violation_ = Violation::kMalformed;
  size_t scanned_ = 0;
  size_t first_line_ = 0;
  size_t fields_ = 0;
  const char* reason_ = "";
};

enum class Framing : uint8_t { kNone, kLength, kChunked, kUntilClose };

// `connection` is the value of the Connection field, if there is to be one.
void write_h1_head(const Head& head, const Head* more, Framing framing, std::string_view connection,
                   ByteQueue& out);

}  // namespace kubefront::http
