#pragma once

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

namespace kubefront::http {

// The field names that we act on, recognised once.
enum class Name : uint8_t {
  kOther,
  kHidden,  // removed, or the storage of a method, target or authority
  kAccept,
  kAcceptEncoding,
  kAuditId,
  kAuthorization,
  kConnection,
  kContentEncoding,
  kContentLength,
  kContentType,
  kCookie,
  kExpect,
  kHopByHop,
  kHost,
  kRetryAfter,
  kTransferEncoding,
  kUpgrade,
  kUserAgent,
};

Name recognise(std::string_view lower_case_name);

struct Field {
  Name known;
  std::string_view name;  // lower case
  std::string_view value;
};

// A request or response head, in one allocation and in neither protocol's terms. Framing, Host
// and hop-by-hop fields are not among its fields: each connection writes its own.
class Head {
 public:
  std::string_view method() const { return text(method_); }
  std::string_view target() const { return text(target_); }
  std::string_view authority() const { return text(authority_); }
  void set_method(std::string_view value) { method_ = store(value); }
  void set_target(std::string_view value) { target_ = store(value); }
  void set_authority(std::string_view value) { authority_ = store(value); }

  void add(std::string_view name, std::string_view value) { add({recognise(name), name, value}); }
  void add(const Field& field);
  // The first value, or empty.
  std::string_view get(Name name) const;

  template <class Visit>
  void for_each(const Visit& visit) const {
    for (size_t at = 0; at < block_.size();) {
      const Field field = read(at);
      if (field.known != Name::kHidden) visit(field);
    }
  }

  template <class Test>
  void remove_if(const Test& test) {
    for (size_t at = 0; at < block_.size();) {
      const size_t start = at;
      const Field field = read(at);
      if (field.known != Name::kHidden && test(field)) {
        block_[start] = static_cast<char>(Name::kHidden);
      }
    }
  }
  void remove(Name name);

  size_t bytes() const { return block_.size(); }
  // At least as many as it has, with its pseudo-fields.
  size_t field_count() const { return added_; }
  size_t capacity() const { return block_.capacity(); }
  void reserve(size_t bytes) { block_.reserve(bytes); }
  // For a head that is kept for long.
  void shrink() { block_.shrink_to_fit(); }
  // Frees its memory too.
  void clear();

  std::optional<uint64_t> content_length;
  int status = 0;        // 0 in a request
  bool upgrade = false;  // it asks for, or agrees to, the protocol in its Upgrade field

 private:
  struct Span {
    uint32_t offset = 0;
    uint32_t size = 0;
  };
  // Precedes each name and value in the block.
  struct __attribute__((packed)) Prefix {
    Name known;
    uint32_t name_size;
    uint32_t value_size;
  };

  Span store(std::string_view value);
  std::string_view text(Span span) const { return {block_.data() + span.offset, span.size}; }

  // Moves `at` past the field.
  Field read(size_t& at) const {
    Prefix prefix{};
    std::memcpy(&prefix, block_.data() + at, sizeof prefix);
    const char* name = block_.data() + at + sizeof prefix;
    at += sizeof prefix + prefix.name_size + prefix.value_size;
    return {prefix.known, {name, prefix.name_size}, {name + prefix.name_size, prefix.value_size}};
  }

  Span method_;
  Span target_;
  Span authority_;
  uint32_t added_ = 0;
  std::string block_;
};

// A host and port, with no user and nothing that could end a line.
bool is_valid_authority(std::string_view authority);

// A Content-Length value: digits alone.
std::optional<uint64_t> parse_length(std::string_view text);

}  // namespace kubefront::http
