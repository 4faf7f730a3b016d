#include "files/yaml_text.h"

#include <fmt/core.h>

#include <algorithm>

#include "files/error.h"
#include "files/strings.h"

namespace kubefront::files {
namespace {

using namespace std::string_view_literals;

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

// In UTF-16 and UTF-32 a line starts with the zero bytes that stand between two ASCII characters.
std::string with_spaces_for_tabs(std::string_view line) {
  const std::string_view padding = line.substr(0, line.find_first_not_of('\0'));
  const std::string_view indent = line.substr(0, line.find_first_not_of(" \t\0"sv));
  std::string plain;
  for (const char c : indent) {
    for (size_t i = 1; c == '\t' && i < kTabWidth; ++i) plain.append(" ").append(padding);
    plain += c == '\t' ? ' ' : c;
  }
  return plain.append(line.substr(indent.size()));
}

struct Line {
  explicit Line(std::string_view text)
      : indent(text.substr(0, text.find_first_not_of(" \t"))),
        content(text.substr(indent.size())),
        tabs(static_cast<size_t>(std::count(indent.begin(), indent.end(), '\t'))),
        column(indent.size() + tabs * (kTabWidth - 1)) {}

  bool is_blank() const { return trim(content).empty() || content.starts_with('#'); }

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

std::string with_plain_indentation(std::string_view bytes, const std::string& origin) {
  // yaml-cpp decodes the text after us, so the bytes of a wide character must stay as they are.
  const bool is_wide = bytes.find('\0') != std::string_view::npos;
  const std::string text = is_wide ? std::string(bytes) : with_unix_lines(bytes);
  const bool is_json = trim(without_padding(text)).starts_with('{');
  TabCheck tabs;
  std::string plain;
  size_t number = 0;
  for (std::string& typed : split_lines(text)) {
    if (!is_wide) typed = without_no_break_spaces(typed);
    const std::string visible = without_padding(typed);
    const Line line(visible);
    ++number;
    const std::string doubt = is_json || line.is_blank() ? "" : tabs.add(line, number);
    if (!doubt.empty()) {
      throw Error(fmt::format("{}:{}: {}; replace the tabs with spaces", origin, number, doubt));
    }
    // A tab after spaces may be the content of a block scalar, so it stays.
    const bool has_tabs = line.is_blank() || line.indent.starts_with('\t');
    const bool splits_character = is_wide && !typed.starts_with('\0');
    plain += (has_tabs && !splits_character ? with_spaces_for_tabs(typed) : typed) + '\n';
  }
  if (is_wide && !text.ends_with('\n')) plain.pop_back();
  return plain;
}

}  // namespace kubefront::files
