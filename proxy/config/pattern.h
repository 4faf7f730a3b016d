#pragma once

#include <string>
#include <string_view>

namespace kubefront::config {

// Text in which `*` stands for any run of characters.
class Pattern {
 public:
  explicit Pattern(std::string text) : text_(std::move(text)), first_star_(text_.find('*')) {}

  bool matches(std::string_view value) const {
    return first_star_ == std::string::npos ? value == text_ : matches_with_stars(value);
  }
  // It matches all that `other` does.
  bool covers(const Pattern& other) const { return matches(other.text_); }
  // What each match starts with.
  std::string_view prefix() const { return std::string_view{text_}.substr(0, first_star_); }
  bool has_star() const { return first_star_ != std::string::npos; }
  const std::string& text() const { return text_; }

  bool operator==(const Pattern&) const = default;

 private:
  bool matches_with_stars(std::string_view value) const;

  std::string text_;
  size_t first_star_;
};

}  // namespace kubefront::config
