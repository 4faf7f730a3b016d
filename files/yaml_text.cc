#include "files/yaml_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "files/error.h"
#include "files/strings.h"

namespace kubefront::files {
namespace {

constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// As wide as the `- ` of a list item, whose further lines must align with its first.
constexpr size_t kTabWidth = 2;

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

struct Line {
  explicit Line(std::string_view text)
      : indent(text.substr(0, text.find_first_not_of(" \t"))),
        content(text.substr(indent.size())),
        tabs(static_cast<size_t>(std::count(indent.begin(), indent.end(), '\t'))),
        column(indent.size() + tabs * (kTabWidth - 1)) {}

  bool is_blank() const { return content.empty() || content.starts_with('#'); }

  std::string_view indent;
  std::string_view content;
  size_t tabs;
  size_t column;
};

// Finds the lines whose place in the tree depends on the width of a tab.
class TabCheck {
 public:
  // The cause, or nothing if the line is clear.
  std::string add(const Line& line, size_t number) {
    if (line.indent.empty()) with_tab_ = with_spaces_ = 0;  // a new block may have its own style
    if (line.indent.starts_with('\t')) with_tab_ = number;
    if (line.indent.starts_with(' ')) with_spaces_ = number;
    if (with_tab_ != 0 && with_spaces_ != 0) {
      return fmt::format("line {} is indented with a tab, but line {} with spaces", with_tab_,
                         with_spaces_);
    }
    if (with_tab_ == number && awaits_value_ && line.tabs > tabs_ && line.column <= key_column_ &&
        !line.content.starts_with("- ")) {
      return "with this tab, the line could be under the key above or beside it";
    }
    tabs_ = line.tabs;
    key_column_ = line.column + std::min(line.content.find_first_not_of("- "), line.content.size());
    awaits_value_ = trim(line.content.substr(0, line.content.find(" #"))).ends_with(':');
    return {};
  }

 private:
  size_t with_tab_ = 0;  // line numbers
  size_t with_spaces_ = 0;
  size_t tabs_ = 0;  // the rest is about the line before
  size_t key_column_ = 0;
  bool awaits_value_ = false;
};

}  // namespace

std::string with_plain_indentation(std::string_view text, const std::string& origin) {
  const bool is_json = trim(text).starts_with('{');
  TabCheck tabs;
  std::string plain;
  for (size_t number = 1; !text.empty(); ++number) {
    const size_t end = text.find('\n');
    const std::string typed = without_no_break_spaces(text.substr(0, end));
    text.remove_prefix(end == std::string_view::npos ? text.size() : end + 1);

    const Line line(typed);
    const std::string doubt = is_json || line.is_blank() ? "" : tabs.add(line, number);
    if (!doubt.empty()) {
      throw Error(fmt::format("{}:{}: {}; replace the tabs with spaces", origin, number, doubt));
    }
    // A tab after spaces may be the content of a block scalar, so it stays.
    if (line.is_blank() || line.indent.starts_with('\t')) {
      plain.append(line.column, ' ').append(line.content);
    } else {
      plain += typed;
    }
    plain += '\n';
  }
  return plain;
}

}  // namespace kubefront::files
