#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <optional>
#include <span>

#include "files/error.h"
#include "files/strings.h"
#include "files/values.h"

namespace kubefront::files {
namespace {

struct Unit {
  std::string_view names;  // each between spaces
  uint64_t factor;
};

constexpr uint64_t kSecond = 1000;
constexpr uint64_t kMinute = 60 * kSecond;
constexpr uint64_t kHour = 60 * kMinute;
constexpr uint64_t kDay = 24 * kHour;

constexpr std::array kTimeUnits{Unit{" ms msec millisecond milliseconds ", 1},
                                Unit{" s sec secs second seconds ", kSecond},
                                Unit{" m min mins minute minutes ", kMinute},
                                Unit{" h hr hrs hour hours ", kHour},
                                Unit{" d day days ", kDay},
                                Unit{" w week weeks ", 7 * kDay},
                                Unit{" y year years ", 365 * kDay}};

// As in Kubernetes quantities, only the units with an `i` are binary.
constexpr std::array kSizeUnits{Unit{"  b byte bytes ", 1}, Unit{" k kb ", 1'000},
                                Unit{" m mb ", 1'000'000},  Unit{" g gb ", 1'000'000'000},
                                Unit{" ki kib ", 1U << 10}, Unit{" mi mib ", 1U << 20},
                                Unit{" gi gib ", 1U << 30}};

// Two centuries in milliseconds, or some terabytes: still safe to convert to nanoseconds.
constexpr double kMaxQuantity = 200.0 * 365 * kDay;

std::string_view take_while(std::string_view& text, std::string_view characters) {
  const std::string_view taken = text.substr(0, text.find_first_not_of(characters));
  text = trim(text.substr(taken.size()));
  return taken;
}

// Consumes a number and its unit.
std::optional<double> take_quantity(std::string_view& text, std::span<const Unit> units) {
  const std::string_view digits = take_while(text, "0123456789.");
  const std::string name = fmt::format(" {} ", take_while(text, "abcdefghijklmnopqrstuvwxyz"));
  double number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  for (const Unit& unit : units) {
    if (unit.names.find(name) != std::string::npos)
      return number * static_cast<double>(unit.factor);
  }
  return std::nullopt;
}

// Drops separators only between groups of three digits, where they cannot be a decimal comma.
std::string without_grouping(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool groups = (text[i] == ',' || text[i] == '_') && i > 0 &&
                        std::min(text.find_first_not_of("0123456789", i + 1), text.size()) == i + 4;
    if (!groups) plain += text[i];
  }
  return plain;
}

}  // namespace

std::chrono::milliseconds parse_duration(std::string_view text) {
  const std::string lower = lower_case(trim(text));
  if (lower == "0") return {};
  if (trim(text).ends_with('M')) {
    throw Error(fmt::format("{} could be minutes or months; write m for minutes or d for days",
                            quote(text)));
  }
  double total = 0;
  std::string_view rest = lower;
  do {
    const std::optional<double> part = take_quantity(rest, kTimeUnits);
    if (!part) {
      throw Error(
          fmt::format("{} is not a duration; write a number and its unit, such as 500ms, "
                      "10s, 1m30s, 12h or 30d",
                      quote(text)));
    }
    total += *part;
  } while (!rest.empty());
  if (total > kMaxQuantity) throw Error(fmt::format("{} is too long a time", quote(text)));
  if (total > 0 && total < 1) throw Error(fmt::format("{} is less than 1ms", quote(text)));
  return std::chrono::milliseconds(std::llround(total));
}

std::string format_duration(std::chrono::milliseconds duration) {
  constexpr std::array kUnits{Unit{"d", kDay}, Unit{"h", kHour}, Unit{"m", kMinute},
                              Unit{"s", kSecond}};
  if (duration.count() == 0) return "0s";
  for (const Unit& unit : kUnits) {
    const auto factor = static_cast<int64_t>(unit.factor);
    if (duration.count() % factor == 0) {
      return fmt::format("{}{}", duration.count() / factor, unit.names);
    }
  }
  return fmt::format("{}ms", duration.count());
}

uint64_t parse_count(std::string_view text) {
  const std::string plain = without_grouping(trim(text));
  const std::string_view digits = plain;
  uint64_t count = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), count);
  if (error != std::errc() || end != digits.end()) {
    throw Error(fmt::format("{} is not a whole number such as 4 or 5000", quote(text)));
  }
  return count;
}

uint64_t parse_size(std::string_view text) {
  const std::string lower = lower_case(trim(text));
  // Before a unit, the comma of `1,500 MiB` may be a decimal one.
  const bool has_unit = lower.find_first_not_of("0123456789,_") != std::string::npos;
  const std::string plain = has_unit ? lower : without_grouping(lower);
  std::string_view rest = plain;
  const std::optional<double> size = take_quantity(rest, kSizeUnits);
  const bool splits_a_byte = plain.find_first_not_of("0123456789.") == std::string::npos &&
                             plain.find('.') != std::string::npos;
  if (!size || !rest.empty() || splits_a_byte || *size > kMaxQuantity) {
    throw Error(fmt::format("{} is not a size such as 65536, 64KiB or 8MiB", quote(text)));
  }
  return static_cast<uint64_t>(std::llround(*size));
}

bool parse_bool(std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "true" || word == "yes" || word == "on" || word == "1") return true;
  if (word == "false" || word == "no" || word == "off" || word == "0") return false;
  throw Error(fmt::format("{} is neither true nor false", quote(text)));
}

}  // namespace kubefront::files
