#include "proxy/adopt/diff.h"

#include <algorithm>
#include <span>

#include "files/strings.h"
#include "proxy/client/describe.h"

namespace kubefront::adopt {
namespace {

using Lines = std::span<const std::string>;

constexpr size_t kContext = 2;
constexpr size_t kLongestContext = 80;
constexpr size_t kLongestHunk = 200;

// How many lines to drop from each side, as few as can be, until both start alike.
std::pair<size_t, size_t> next_match(Lines before, Lines after) {
  for (size_t total = 0; total <= kLongestHunk; ++total) {
    for (size_t removed = 0; removed <= total; ++removed) {
      const size_t added = total - removed;
      if (removed < before.size() && added < after.size() && before[removed] == after[added]) {
        return {removed, added};
      }
    }
  }
  return {before.size(), after.size()};
}

std::vector<std::string> mark_lines(Lines before, Lines after) {
  std::vector<std::string> marked;
  while (!before.empty() || !after.empty()) {
    const auto [removed, added] = next_match(before, after);
    for (const std::string& line : before.first(removed)) marked.push_back("-" + line);
    for (const std::string& line : after.first(added)) marked.push_back("+" + line);
    if (removed == before.size()) break;
    const std::string& same = before[removed];
    marked.push_back(" " + same.substr(0, kLongestContext) +
                     (same.size() > kLongestContext ? "..." : ""));
    before = before.subspan(removed + 1);
    after = after.subspan(added + 1);
  }
  return marked;
}

}  // namespace

std::string diff(std::string_view before, std::string_view after) {
  const std::vector<std::string> marked =
      mark_lines(files::split_lines(before), files::split_lines(after));
  std::string text;
  bool in_hunk = false;
  for (size_t i = 0; i < marked.size(); ++i) {
    const size_t first = i - std::min(i, kContext);
    const Lines nearby =
        Lines(marked).subspan(first, std::min(marked.size(), i + kContext + 1) - first);
    const bool shown = std::ranges::any_of(nearby, [](const auto& line) { return line[0] != ' '; });
    if (shown) text += (in_hunk ? "" : "@@\n") + client::one_line(marked[i]) + "\n";
    in_hunk = shown;
  }
  return text;
}

}  // namespace kubefront::adopt
