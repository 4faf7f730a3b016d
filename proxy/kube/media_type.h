#pragma once

#include <string_view>

namespace kubefront::kube {

// A Content-Type, or one item of an Accept header.
class MediaType {
 public:
  explicit MediaType(std::string_view text);

  bool is(std::string_view lower_case_name) const;
  bool is_json() const { return is("application/json"); }
  bool is_protobuf() const { return is("application/vnd.kubernetes.protobuf"); }
  bool is_cbor() const { return is("application/cbor") || is("application/cbor-seq"); }
  // Empty if it is absent.
  std::string_view parameter(std::string_view lower_case_name) const;

 private:
  std::string_view name_;
  std::string_view parameters_;
};

}  // namespace kubefront::kube
