#include "commands/adopt/diff.h"

#include <algorithm>
#include <dtl/dtl.hpp>
#include <span>

#include "files/strings.h"
#include "proxy/client/describe.h"

namespace kubefront::adopt {
namespace {

constexpr size_t kContext = 2;
constexpr size_t kLongestContext = 80;

std::vector<std::string> mark_lines(std::string_view before, std::string_view after) {
  constexpr bool kDeletesFirst = true;
  dtl::Diff<std::string> script(files::split_lines(before), files::split_lines(after),
                                kDeletesFirst);
  script.compose();
  std::vector<std::string> marked;
  for (const auto& [line, edit] : script.getSes().getSequence()) {
    if (edit.type == dtl::SES_COMMON) {
      marked.push_back(" " + line.substr(0, kLongestContext) +
                       (line.size() > kLongestContext ? "..." : ""));
    } else {
      marked.push_back((edit.type == dtl::SES_ADD ? "+" : "-") + line);
    }
  }
  return marked;
}

}  // namespace

std::string diff(std::string_view before, std::string_view after) {
  const std::vector<std::string> marked = mark_lines(before, after);
  std::string text;
  bool in_hunk = false;
  for (size_t i = 0; i < marked.size(); ++i) {
    const size_t first = i - std::min(i, kContext);
    const auto nearby =
        std::span(marked).subspan(first, std::min(marked.size(), i + kContext + 1) - first);
    const bool shown = std::ranges::any_of(nearby, [](const auto& line) { return line[0] != ' '; });
    if (shown) text += (in_hunk ? "" : "@@\n") + client::one_line(marked[i]) + "\n";
    in_hunk = shown;
  }
  return text;
}

}  // namespace kubefront::adopt
