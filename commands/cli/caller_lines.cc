#include "commands/cli/caller_lines.h"

#include <fmt/format.h>

#include <algorithm>

#include "commands/cli/table.h"
#include "proxy/base/log_format.h"

namespace kubefront::cli {
namespace {

std::string rate(double per_second) {
  return fmt::format("{:.{}f}", per_second, per_second < 100 ? 1 : 0);
}

std::string size(double bytes) {
  for (const auto& [unit, length] : {std::pair{'G', 1 << 30}, {'M', 1 << 20}, {'K', 1 << 10}}) {
    if (bytes >= length) return fmt::format("{:.1f}{}i", bytes / length, unit);
  }
  return fmt::format("{:.0f}", bytes);
}

}  // namespace

std::string label_of(const CallerLabel& caller) {
  const std::string label = with_claim(caller.user, caller.claimed_user) + caller.agent +
                            caller.address + caller.verb + (caller.verb.empty() ? "" : " ") +
                            caller.resource;
  return label.empty() ? "(none)" : label;
}

std::vector<std::string> caller_table(const CallerList& list) {
  std::string heading = list.by;
  std::ranges::transform(heading, heading.begin(), [](unsigned char c) { return std::toupper(c); });
  std::vector<Row> rows{{"REQ/S", "ERR/S", "BYTES/S", "TIME/S", "OPEN", "WATCHES", heading}};
  for (const CallerList::Caller& caller : list.callers) {
    rows.push_back({rate(caller.requests_per_second), rate(caller.errors_per_second),
                    size(caller.bytes_per_second),
                    fmt::format("{:.2f}s", caller.apiserver_seconds_per_second),
                    std::to_string(caller.open_requests), std::to_string(caller.open_watches),
                    label_of(caller)});
  }
  const size_t numbers = rows.front().size() - 1;
  return format_table(std::move(rows), numbers);
}

std::vector<std::string> caller_details(const CallerList::Caller& caller) {
  std::vector<std::string> lines;
  const auto add = [&lines](std::string_view heading, const std::vector<std::string>& parts) {
    if (parts.empty()) return;
    lines.push_back(log::printable(fmt::format("    {:10} {}", heading, fmt::join(parts, ", "))));
  };
  const auto shares = [](const std::vector<CallerLabel>& parts) {
    std::vector<std::string> texts;
    texts.reserve(parts.size());
    for (const CallerLabel& part : parts)
      texts.push_back(percent(part.share) + " " + label_of(part));
    return texts;
  };
  add("requests:", shares(caller.operations));
  add("users:", shares(caller.users));
  add("addresses:", shares(caller.addresses));
  add("agents:", shares(caller.agents));
  add("groups:", caller.groups);
  return lines;
}

}  // namespace kubefront::cli
