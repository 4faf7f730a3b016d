#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "proxy/http/head.h"

namespace kubefront::http {

// Tells whether the frames of one stream make a well-formed response (RFC 9113, 8.1 to 8.3).
// nghttp2 can check this itself, but 1.67 and 1.68 then end the connection, and later releases do
// so after many faults. A client may cause such a response, and the connection is everyone's.
// Each function returns false if the response is malformed.
class H2ResponseChecker {
 public:
  void expect_no_body() { bodyless_ = true; }

  bool on_field(const Field& field);
  // After the last field of an interim head, the final head or the trailers.
  bool on_fields_end(bool ends_stream);
  bool on_data(size_t size);
  bool on_stream_end() const;

 private:
  bool on_status(std::string_view value);

  std::optional<uint64_t> bytes_left_;
  uint16_t status_ = 0;
  bool bodyless_ = false;
  bool has_final_head_ = false;
};

}  // namespace kubefront::http
