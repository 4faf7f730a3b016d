#include "proxy/base/exposition.h"

#include "proxy/base/log_format.h"

namespace kubefront {

std::string Exposition::label(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char c : log::printable(value)) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

Exposition& Exposition::family(std::string_view type, std::string_view name,
                               std::string_view help) {
  name_ = fmt::format("kubefront_{}", name);
  text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help, type);
  return *this;
}

void Exposition::append_labels(Labels labels) {
  char separator = '{';
  for (const auto& [name, value] : labels)
    text_.append(1, std::exchange(separator, ',')).append(label(name, value));
  if (separator == ',') text_ += '}';
}

}  // namespace kubefront
