#include "proxy/http/h1_head.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/status.hpp>
#include <vector>

#include "proxy/base/ascii.h"

namespace kubefront::http {
namespace {

namespace beast = boost::beast;

constexpr size_t kMaxConnectionOptions = 32;
constexpr size_t kMaxHeadBytes = size_t{1} << 30;  // Beast's own limit; ours comes first

std::string_view view(beast::string_view text) {
  return {text.data(), text.size()};
}

// Beast checks the syntax of a whole head. This builds a Head from it, and decides the framing by
// stricter rules than Beast's.
template <bool IsRequest>
class HeadBuilder final : public beast::http::basic_parser<IsRequest> {
 public:
  explicit HeadBuilder(H1Head& out) : out_(out) {
    this->header_limit(kMaxHeadBytes);
    this->body_limit(boost::none);
  }

  // The reason for refusing the head, or null.
  const char* build(std::string_view text) {
    out_.head.reserve(text.size() + 128);
    beast::error_code error;
    const size_t used = this->put(boost::asio::const_buffer(text.data(), text.size()), error);
    if (problem_ != nullptr) return problem_;
    if (error == beast::http::error::bad_content_length ||
        error == beast::http::error::bad_transfer_encoding) {
      return kAmbiguousLength;
    }
    if (error || used != text.size()) return "the head is not valid HTTP/1.1";
    if (out_.chunked && (out_.head.content_length || out_.http10)) return kAmbiguousLength;
    if (IsRequest && (hosts_ > 1 || (hosts_ == 0 && !out_.http10))) {
      return "a request needs exactly one Host header";
    }
    apply_connection_options();
    return nullptr;
  }

 private:
  using Error = beast::error_code;
  static constexpr const char* kAmbiguousLength =
      "the body's length is ambiguous: send one Content-Length, or Transfer-Encoding: chunked";

  void on_request_impl(beast::http::verb /*verb*/, beast::string_view method,
                       beast::string_view target, int version, Error& /*error*/) override {
    out_.head.set_method(view(method));
    out_.http10 = version == 10;
    set_target(view(target));
  }

  void on_response_impl(int code, beast::string_view /*reason*/, int version,
                        Error& /*error*/) override {
    out_.head.status = code;
    out_.http10 = version == 10;
    if (code < 100) problem_ = "the status is out of range";
  }

  void set_target(std::string_view target) {
    if (target.find('\t') != std::string_view::npos) problem_ = "the URL has a tab";
    const size_t scheme = target.starts_with('/') ? std::string_view::npos : target.find("://");
    if (scheme == std::string_view::npos) return out_.head.set_target(target);
    target.remove_prefix(scheme + 3);
    const size_t path = std::min(target.find_first_of("/?"), target.size());
    out_.head.set_authority(target.substr(0, path));
    target.remove_prefix(path);
    out_.head.set_target(target.starts_with('/') ? std::string(target) : "/" + std::string(target));
  }

  void on_field_impl(beast::http::field /*field*/, beast::string_view raw_name,
                     beast::string_view raw_value, Error& /*error*/) override {
    name_.assign(raw_name.data(), raw_name.size());
    std::transform(name_.begin(), name_.end(), name_.begin(), ascii::lower);
    const Field field{recognise(name_), name_, view(raw_value)};
    switch (field.known) {
      case Name::kContentLength: return note_length(field.value);
      case Name::kConnection: return note_connection_options(field.value);
      case Name::kHopByHop: return;
      case Name::kTransferEncoding:
        if (out_.chunked || !ascii::equal_ignoring_case(field.value, "chunked")) {
          problem_ = kAmbiguousLength;
        }
        out_.chunked = true;
        return;
      case Name::kHost:
        if (++hosts_ == 1 && out_.head.authority().empty()) out_.head.set_authority(field.value);
        return;
      case Name::kExpect:
        if (!ascii::equal_ignoring_case(field.value, "100-continue")) break;
        out_.expects_continue = !out_.http10;
        return;
      default: break;
    }
    out_.head.add(field);
  }

  void note_length(std::string_view value) {
    const std::optional<uint64_t> length = parse_length(value);
    std::optional<uint64_t>& known = out_.head.content_length;
    if (!length || (known && known != length)) problem_ = kAmbiguousLength;
    known = length;
  }

  void note_connection_options(std::string_view list) {
    while (!list.empty() && options_.size() <= kMaxConnectionOptions) {
      const size_t comma = std::min(list.find(','), list.size());
      options_.push_back(ascii::trim(list.substr(0, comma)));
      list.remove_prefix(std::min(comma + 1, list.size()));
    }
    if (options_.size() > kMaxConnectionOptions) problem_ = "Connection names too many headers";
  }

  bool has_option(std::string_view name) const {
    return std::any_of(options_.begin(), options_.end(), [&](std::string_view option) {
      return ascii::equal_ignoring_case(option, name);
    });
  }

  void apply_connection_options() {
    Head& head = out_.head;
    out_.keep_alive = !has_option("close") && (!out_.http10 || has_option("keep-alive"));
    head.upgrade = !out_.http10 && has_option("upgrade") && !head.get(Name::kUpgrade).empty();
    head.remove_if([&](const Field& field) {
      return field.known == Name::kUpgrade ? !head.upgrade : has_option(field.name);
    });
  }

  // Bodies are H1BodyReader's.
  void on_header_impl(Error& /*error*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, Error& /*error*/) override {}
  size_t on_body_impl(beast::string_view /*body*/, Error& /*error*/) override { return 0; }
  void on_chunk_header_impl(uint64_t /*size*/, beast::string_view /*extensions*/,
                            Error& /*error*/) override {}
  size_t on_chunk_body_impl(uint64_t /*left*/, beast::string_view /*body*/,
                            Error& /*error*/) override {
    return 0;
  }
  void on_finish_impl(Error& /*error*/) override {}

  H1Head& out_;
  std::string name_;
  std::vector<std::string_view> options_;
  const char* problem_ = nullptr;
  int hosts_ = 0;
};

}  // namespace

H1HeadReader::Result H1HeadReader::read(std::string_view& input, size_t max_head_bytes,
                                        size_t max_url_bytes, H1Head& out) {
  constexpr size_t kMethodAndVersion = 64;
  while (kind_ == Kind::kRequest && scanned_ == 0 && input.starts_with("\r\n")) {
    input.remove_prefix(2);
  }
  const Result found = find_end(input);
  if (found == Result::kRefused) return found;
  const size_t size = found == Result::kComplete ? scanned_ : input.size();
  const size_t first_line = first_line_ > 0 ? first_line_ : size;
  if (first_line > max_url_bytes + kMethodAndVersion) return refuse(Violation::kUrlBytes, "");
  constexpr size_t kPunctuation = 4;  // of a field's line
  if (size - first_line + fields_ * (kFieldOverhead - kPunctuation) > max_head_bytes)
    return refuse(Violation::kHeaderBytes, "");
  if (found == Result::kIncomplete) return found;

  const std::string_view text = input.substr(0, size);
  input.remove_prefix(size);
  scanned_ = first_line_ = fields_ = 0;
  const char* problem = kind_ == Kind::kRequest ? HeadBuilder<true>(out).build(text)
                                                : HeadBuilder<false>(out).build(text);
  if (problem != nullptr) return refuse(Violation::kMalformed, problem);
  if (out.head.target().size() > max_url_bytes) return refuse(Violation::kUrlBytes, "");
  if (!is_valid_authority(out.head.authority())) {
    return refuse(Violation::kMalformed, "the Host header is not a host and port");
  }
  return Result::kComplete;
}

// Also refuses the line forms that Beast would accept or wait on.
H1HeadReader::Result H1HeadReader::find_end(std::string_view input) {
  for (;;) {
    const size_t line_feed = input.find('\n', scanned_);
    if (line_feed == std::string_view::npos) return Result::kIncomplete;
    const std::string_view line = input.substr(scanned_, line_feed - scanned_);
    if (line.empty() || line.find('\r') != line.size() - 1) {
      return refuse(Violation::kMalformed, "a line has a bare CR or LF; end each with CRLF");
    }
    if (line.front() == ' ' || line.front() == '\t') {
      return refuse(Violation::kMalformed, "a header is folded; send it on one line");
    }
    scanned_ = line_feed + 1;
    const bool is_first = first_line_ == 0;
    if (is_first) first_line_ = scanned_;
    if (line.size() == 1) return Result::kComplete;
    if (!is_first) ++fields_;
  }
}

H1HeadReader::Result H1HeadReader::refuse(Violation violation, const char* reason) {
  violation_ = violation;
  reason_ = reason;
  return Result::kRefused;
}

void write_h1_head(const Head& head, const Head* more, Framing framing, std::string_view connection,
                   ByteQueue& out) {
  fmt::basic_memory_buffer<char, 2048> text;
  const auto put = [&](auto... pieces) { (text.append(std::string_view{pieces}), ...); };
  // HTTP/2 may split a cookie into fields, and HTTP/1.1 may not (RFC 9113, 8.2.3).
  std::string cookies;
  const auto put_field = [&](const Field& field) {
    if (field.known != Name::kCookie) return put(field.name, ": ", field.value, "\r\n");
    cookies.append(cookies.empty() ? "" : "; ").append(field.value);
  };
  if (head.status == 0) {
    put(head.method(), " ", head.target(), " HTTP/1.1\r\nhost: ", head.authority(), "\r\n");
  } else {
    const auto status = beast::http::int_to_status(static_cast<unsigned>(head.status));
    put("HTTP/1.1 ", fmt::format_int(head.status).c_str(), " ",
        status == beast::http::status::unknown ? "Status" : view(obsolete_reason(status)), "\r\n");
  }
  head.for_each(put_field);
  if (more != nullptr) more->for_each(put_field);
  if (!cookies.empty()) put("cookie: ", cookies, "\r\n");
  if (framing == Framing::kChunked) {
    put("transfer-encoding: chunked\r\n");
  } else if (framing == Framing::kLength || (head.content_length && head.status != 204)) {
    put("content-length: ", fmt::format_int(head.content_length.value_or(0)).c_str(), "\r\n");
  }
  if (!connection.empty()) put("connection: ", connection, "\r\n");
  put("\r\n");
  out.append({text.data(), text.size()});
}

}  // namespace kubefront::http
