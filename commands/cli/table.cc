#include "commands/cli/table.h"

#include <fmt/core.h>

#include "proxy/base/log_format.h"

namespace kubefront::cli {

std::vector<std::string> format_table(std::vector<Row> rows, size_t right_aligned) {
  std::vector<size_t> widths(rows.front().size());
  for (Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = row[i].empty() ? "-" : log::printable(row[i]);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::vector<std::string> lines;
  for (const Row& row : rows) {
    std::string& line = lines.emplace_back();
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      line += i < right_aligned ? fmt::format("{:>{}}  ", row[i], widths[i])
                                : fmt::format("{:{}}  ", row[i], widths[i]);
    }
    line += row.back();
  }
  return lines;
}

std::string rough_duration(int64_t seconds) {
  for (const auto& [unit, length] : {std::pair{'d', 86400L}, {'h', 3600L}, {'m', 60L}}) {
    if (seconds >= 2 * length) return fmt::format("{}{}", seconds / length, unit);
  }
  return fmt::format("{}s", std::max<int64_t>(seconds, 0));
}

std::string time_left(int64_t seconds) {
  return seconds > 0 ? "in " + rough_duration(seconds)
                     : "EXPIRED " + rough_duration(-seconds) + " ago";
}

std::string percent(double share) {
  return fmt::format("{:.0f}%", share * 100);
}

std::string with_claim(const std::string& name, const std::string& claim) {
  return claim.empty() ? name : fmt::format("{} claims to be {}", name, claim);
}

}  // namespace kubefront::cli
