#pragma once

#include <optional>
#include <string>
#include <string_view>

// A request's target, read as Go's net/url and the apiserver read it.
namespace kubefront::kube {

// Removes from `text` and returns what precedes the first `separator`, which goes too.
inline std::string_view take_until(std::string_view& text, char separator) {
  const size_t end = text.find(separator);
  const std::string_view taken = text.substr(0, end);
  text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);
  return taken;
}

// Text with its escapes undone. It views the input, unless that has escapes.
class Unescaped {
 public:
  enum class Part { kPath, kQuery };  // `+` is a space only in a query

  Unescaped(std::string_view escaped, Part part);

  // An invalid escape leaves the text as it was.
  bool valid() const { return valid_; }
  std::string_view text() const { return copy_.empty() ? escaped_ : copy_; }

 private:
  std::string_view escaped_;
  std::string copy_;
  bool valid_ = true;
};

// Whether `pair`, which is `KEY=VALUE` as sent, has this key.
bool has_key(std::string_view pair, std::string_view key);

// The first value of `key`. Like Go, it skips pairs with a semicolon or an invalid escape.
std::optional<Unescaped> query_value(std::string_view query, std::string_view key);

// Any value but `0` and `false` is true, the empty one too.
std::optional<bool> query_flag(std::string_view query, std::string_view key);

std::string query_escape(std::string_view text);

}  // namespace kubefront::kube
