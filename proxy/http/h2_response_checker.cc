#include "proxy/http/h2_response_checker.h"

#include <nghttp2/nghttp2.h>

namespace kubefront::http {
namespace {

bool is_well_formed(const Field& field) {
  const auto bytes = [](std::string_view part) {
    return reinterpret_cast<const uint8_t*>(part.data());
  };
  return !field.name.starts_with(':') &&
         nghttp2_check_header_name(bytes(field.name), field.name.size()) != 0 &&
         nghttp2_check_header_value_rfc9113(bytes(field.value), field.value.size()) != 0;
}

bool is_connection_specific(const Field& field) {
  return field.known == Name::kConnection || field.known == Name::kTransferEncoding ||
         field.known == Name::kUpgrade;
}

}  // namespace

bool H2ResponseChecker::on_field(const Field& field) {
  if (status_ == 0) return field.name == ":status" && on_status(field.value);
  if (!is_well_formed(field) || is_connection_specific(field)) return false;
  if (field.known != Name::kContentLength || has_final_head_) return true;
  if (bytes_left_) return false;
  bytes_left_ = parse_length(field.value);
  return bytes_left_.has_value();
}

bool H2ResponseChecker::on_status(std::string_view value) {
  const uint64_t status = value.size() == 3 ? parse_length(value).value_or(0) : 0;
  status_ = static_cast<uint16_t>(status);
  return status >= 100 && status != 101;
}

bool H2ResponseChecker::on_fields_end(bool ends_stream) {
  if (has_final_head_) return ends_stream;
  if (status_ == 0) return false;
  if (status_ < 200) {
    status_ = 0;
    bytes_left_.reset();
    return !ends_stream;
  }
  has_final_head_ = true;
  if (bodyless_ || status_ == 204 || status_ == 304) bytes_left_ = 0;
  return true;
}

bool H2ResponseChecker::on_data(size_t size) {
  if (!has_final_head_ || size > bytes_left_.value_or(size)) return false;
  if (bytes_left_) *bytes_left_ -= size;
  return true;
}

bool H2ResponseChecker::on_stream_end() const {
  return has_final_head_ && bytes_left_.value_or(0) == 0;
}

}  // namespace kubefront::http
