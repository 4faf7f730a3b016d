#include "proxy/config/pattern.h"

namespace kubefront::config {

// Each piece takes its earliest place, so no value can cause backtracking.
bool Pattern::matches_with_stars(std::string_view value) const {
  if (!value.starts_with(prefix())) return false;
  value.remove_prefix(first_star_);
  std::string_view rest = std::string_view{text_}.substr(first_star_ + 1);
  for (size_t star = rest.find('*'); star != std::string_view::npos; star = rest.find('*')) {
    const size_t found = value.find(rest.substr(0, star));
    if (found == std::string_view::npos) return false;
    value.remove_prefix(found + star);
    rest.remove_prefix(star + 1);
  }
  return value.ends_with(rest);
}

}  // namespace kubefront::config
