#include "proxy/config/rule.h"

#include <fmt/format.h>

#include <charconv>

#include "files/error.h"
#include "files/strings.h"
#include "proxy/config/value.h"

namespace kubefront::config {

void Throttle::set_rate(std::string_view typed) {
  constexpr double kLowestRate = 0.001;
  constexpr double kHighestRate = 1e6;
  const std::string_view number = typed.substr(0, typed.size() - (typed.ends_with("/s") ? 2 : 0));
  const auto [end, error] = std::from_chars(number.begin(), number.end(), rate);
  if (error == std::errc() && end == number.end() && rate >= kLowestRate && rate <= kHighestRate)
    return;
  throw Error(
      fmt::format("{} is not a number of requests a second from {} to {:.0f}, such as 10 or "
                  "0.5; to allow none, use a block",
                  files::quote(typed), kLowestRate, kHighestRate));
}

void Throttle::set_concurrent(std::string_view typed) {
  concurrent = Value{std::string(typed)}.count(1, 1'000'000);
}

void Throttle::set_per(std::string_view typed) {
  per = static_cast<Per>(Value{std::string(typed)}.one_of({"rule", "user", "address"}));
}

std::string Rule::describe_action() const {
  std::vector<std::string> parts;
  if (block) parts.emplace_back("block");
  if (exempt) parts.emplace_back("exempt");
  if (throttle) {
    std::string text = "throttle";
    if (throttle->rate > 0) text += fmt::format(" {}/s", throttle->rate);
    if (throttle->rate > 0 && throttle->concurrent > 0) text += " and";
    if (throttle->concurrent > 0) text += fmt::format(" {} at once", throttle->concurrent);
    if (throttle->per != Throttle::Per::kRule)
      text += fmt::format(" per {}", to_string(throttle->per));
    parts.push_back(text);
  }
  for (const files::HostPort& backend : backends) parts.push_back("to " + backend.to_string());
  if (count_only) parts.emplace_back("count only");
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace kubefront::config
