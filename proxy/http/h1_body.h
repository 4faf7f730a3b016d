#pragma once

#include <cstdint>
#include <string_view>

#include "proxy/base/byte_queue.h"
#include "proxy/http/h1_head.h"

namespace kubefront::http {

// Takes the framing off an HTTP/1.1 body. Beast's body parser would buffer chunk extensions and
// trailers without bound; this one keeps no bytes.
class H1BodyReader {
 public:
  enum class Result : uint8_t { kNeedMore, kData, kEnd, kMalformed };

  H1BodyReader() = default;
  H1BodyReader(Framing framing, uint64_t length);

  // Consumes from `input`. With kData, `data` is a part of it.
  Result read(std::string_view& input, std::string_view& data);
  bool ends_with_connection() const { return framing_ == Framing::kUntilClose; }

 private:
  enum class Expect : uint8_t {
    kData,
    kDataCr,
    kDataLf,
    kFirstDigit,
    kDigits,
    kExtension,
    kSizeLf,
    kTrailerStart,
    kTrailer,
    kTrailerLf,
    kLastLf,
    kNothing,
  };

  bool take_framing(char c);
  bool take_size(char c);
  bool step(bool acceptable, Expect next);

  uint64_t left_ = 0;
  uint32_t framing_bytes_ = 0;  // since the last data
  Framing framing_ = Framing::kNone;
  Expect expect_ = Expect::kNothing;
};

// Puts the framing on. The length that the head announced is enforced, since bytes past it would
// be read as another message.
class H1BodyWriter {
 public:
  H1BodyWriter() = default;
  H1BodyWriter(Framing framing, uint64_t length) : left_(length), framing_(framing) {}

  // False if the body does not match its announced length.
  bool write(std::string_view bytes, ByteQueue& out);
  bool write(ByteQueue& bytes, ByteQueue& out);
  bool end(ByteQueue& out) const;

  Framing framing() const { return framing_; }

 private:
  bool begin_piece(size_t size, ByteQueue& out);

  uint64_t left_ = 0;
  Framing framing_ = Framing::kNone;
};

}  // namespace kubefront::http
