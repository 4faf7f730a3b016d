#include "proxy/http/h1_body.h"

#include <algorithm>
#include <array>
#include <charconv>

namespace kubefront::http {
namespace {

constexpr uint32_t kMaxFramingBytes = 64 * 1024;

bool is_text(char c) {
  return c == '\t' || (static_cast<unsigned char>(c) >= ' ' && c != '\x7f');
}

}  // namespace

H1BodyReader::H1BodyReader(Framing framing, uint64_t length) : framing_(framing) {
  if (framing == Framing::kChunked) {
    expect_ = Expect::kFirstDigit;
  } else if (framing != Framing::kNone) {
    left_ = framing == Framing::kUntilClose ? UINT64_MAX : length;
    if (left_ > 0) expect_ = Expect::kData;
  }
}

H1BodyReader::Result H1BodyReader::read(std::string_view& input, std::string_view& data) {
  while (expect_ != Expect::kNothing) {
    if (input.empty()) return Result::kNeedMore;
    if (expect_ == Expect::kData) {
      data = input.substr(0, std::min<uint64_t>(left_, input.size()));
      input.remove_prefix(data.size());
      left_ -= data.size();
      framing_bytes_ = 0;
      if (left_ == 0) expect_ = framing_ == Framing::kChunked ? Expect::kDataCr : Expect::kNothing;
      return Result::kData;
    }
    if (++framing_bytes_ > kMaxFramingBytes || !take_framing(input.front())) {
      return Result::kMalformed;
    }
    input.remove_prefix(1);
  }
  return Result::kEnd;
}

bool H1BodyReader::take_framing(char c) {
  switch (expect_) {
    case Expect::kDataCr: return step(c == '\r', Expect::kDataLf);
    case Expect::kDataLf: return step(c == '\n', Expect::kFirstDigit);
    case Expect::kExtension: return c == '\r' ? step(true, Expect::kSizeLf) : is_text(c);
    case Expect::kSizeLf: return step(c == '\n', left_ > 0 ? Expect::kData : Expect::kTrailerStart);
    case Expect::kTrailerStart:
      if (c == '\r') return step(true, Expect::kLastLf);
      return step(is_text(c) && c != ' ' && c != '\t', Expect::kTrailer);
    case Expect::kTrailer: return c == '\r' ? step(true, Expect::kTrailerLf) : is_text(c);
    case Expect::kTrailerLf: return step(c == '\n', Expect::kTrailerStart);
    case Expect::kLastLf: return step(c == '\n', Expect::kNothing);
    default: return take_size(c);
  }
}

bool H1BodyReader::take_size(char c) {
  unsigned digit = 0;
  if (std::from_chars(&c, &c + 1, digit, 16).ec == std::errc()) {
    if (left_ > (INT64_MAX >> 4)) return false;
    left_ = left_ * 16 + digit;
    return step(true, Expect::kDigits);
  }
  if (expect_ == Expect::kFirstDigit) return false;
  return c == ';' ? step(true, Expect::kExtension) : step(c == '\r', Expect::kSizeLf);
}

bool H1BodyReader::step(bool acceptable, Expect next) {
  expect_ = next;
  return acceptable;
}

bool H1BodyWriter::begin_piece(size_t size, ByteQueue& out) {
  if (framing_ == Framing::kLength) {
    if (size > left_) return false;
    left_ -= size;
  } else if (framing_ == Framing::kChunked) {
    std::array<char, 18> line{};
    char* end = std::to_chars(line.data(), line.data() + 16, size, 16).ptr;
    *end++ = '\r';
    *end++ = '\n';
    out.append({line.data(), static_cast<size_t>(end - line.data())});
  }
  return true;
}

bool H1BodyWriter::write(std::string_view bytes, ByteQueue& out) {
  if (bytes.empty() || framing_ == Framing::kNone) return true;
  if (!begin_piece(bytes.size(), out)) return false;
  out.append(bytes);
  if (framing_ == Framing::kChunked) out.append("\r\n");
  return true;
}

bool H1BodyWriter::write(ByteQueue& bytes, ByteQueue& out) {
  if (framing_ == Framing::kNone) bytes.clear();
  if (bytes.empty()) return true;
  if (!begin_piece(bytes.size(), out)) return false;
  out.splice(bytes);
  if (framing_ == Framing::kChunked) out.append("\r\n");
  return true;
}

bool H1BodyWriter::end(ByteQueue& out) const {
  if (framing_ == Framing::kChunked) out.append("0\r\n\r\n");
  return framing_ != Framing::kLength || left_ == 0;
}

}  // namespace kubefront::http
