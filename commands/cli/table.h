#pragma once

#include <string>
#include <vector>

// Text for a terminal.
namespace kubefront::cli {

using Row = std::vector<std::string>;

// A line for each row, in columns. Whatever could steer a terminal is escaped. The first
// `right_aligned` columns end together, as numbers should.
std::vector<std::string> format_table(std::vector<Row> rows, size_t right_aligned = 0);

// Such as "90s" or "3d".
std::string rough_duration(int64_t seconds);
// "in 3d", or "EXPIRED 2h ago".
std::string time_left(int64_t seconds);
std::string percent(double share);
// Marks a name that nobody vouches for.
std::string with_claim(const std::string& name, const std::string& claim);

}  // namespace kubefront::cli
