#include "files/yaml_text.h"

#include <fmt/core.h>

#include "files/error.h"
#include "files/strings.h"

namespace kubefront::files {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// Wider than any run of spaces that aligns a line under a list item.
constexpr std::string_view kTabAsSpaces = "        ";

// A no-break space inside a word may be meant; one beside a space or YAML's punctuation is not.
std::string without_no_break_spaces(std::string_view line) {
  std::string plain;
  while (!line.empty()) {
    const bool replace = line.starts_with(kNoBreakSpace) &&
                         (plain.empty() || line == kNoBreakSpace ||
                          std::string_view(" \t:-,").find(plain.back()) != std::string_view::npos ||
                          line.substr(kNoBreakSpace.size()).starts_with('#'));
    plain += replace ? ' ' : line.front();
    line.remove_prefix(replace ? kNoBreakSpace.size() : 1);
  }
  return plain;
}

}  // namespace

std::string with_plain_indentation(std::string_view text, const std::string& origin) {
  const bool is_json = trim(text).starts_with('{');
  size_t first_with_tab = 0;
  size_t first_with_space = 0;
  std::string plain;
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = text.find('\n');
    const std::string line = without_no_break_spaces(text.substr(0, end));
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);

    const size_t indent = std::min(line.find_first_not_of(" \t"), line.size());
    const bool has_content = indent < line.size() && line[indent] != '#';
    if (has_content && line[0] == '\t' && first_with_tab == 0) first_with_tab = number;
    if (has_content && line[0] == ' ' && first_with_space == 0) first_with_space = number;
    // A tab after spaces may be the content of a block scalar, so it stays.
    const bool expand = !has_content || line[0] == '\t';
    for (size_t i = 0; i < line.size(); ++i) {
      if (expand && i < indent && line[i] == '\t') {
        plain += kTabAsSpaces;
      } else {
        plain += line[i];
      }
    }
    plain += '\n';
  }
  if (first_with_tab != 0 && first_with_space != 0 && !is_json) {
    throw Error(
        fmt::format("{}:{}: this line is indented with a tab, but line {} with spaces; "
                    "replace the tabs with spaces",
                    origin, first_with_tab, first_with_space));
  }
  return plain;
}

}  // namespace kubefront::files
