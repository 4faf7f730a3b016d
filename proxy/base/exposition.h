#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

namespace kubefront {

// Writes Prometheus's text format, one family of samples after another.
class Exposition {
 public:
  using Labels = std::initializer_list<std::pair<std::string_view, std::string_view>>;

  // `name="value"`, whatever bytes the value has.
  static std::string label(std::string_view name, std::string_view value);

  Exposition& gauge(std::string_view name, std::string_view help) {
    return family("gauge", name, help);
  }
  Exposition& counter(std::string_view name, std::string_view help) {
    return family("counter", name, help);
  }
  Exposition& histogram(std::string_view name, std::string_view help) {
    return family("histogram", name, help);
  }

  template <class Number>
  void add(Number value, Labels labels = {}, std::string_view suffix = {}) {
    text_.append(name_).append(suffix);
    append_labels(labels);
    text_ += fmt::format(" {}\n", +value);  // the plus makes a number of a bool
  }

  std::string take() { return std::move(text_); }

 private:
  Exposition& family(std::string_view type, std::string_view name, std::string_view help);
  void append_labels(Labels labels);

  std::string name_;
  std::string text_;
};

}  // namespace kubefront
