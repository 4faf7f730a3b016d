#include "proxy/config/read_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "files/error.h"
#include "files/strings.h"
#include "proxy/config/keys.h"

namespace kubefront::config {
namespace {

constexpr size_t kMaxRules = 1000;
constexpr size_t kMaxNameBytes = 63;

class RuleReader {
 public:
  RuleReader(const std::string& file, const std::filesystem::path& folder)
      : file_(file), folder_(folder) {}

  std::vector<Rule> read(const YAML::Node& list) const {
    if (list.IsNull()) return {};
    if (!list.IsSequence()) refuse(list, "expected a list; start each rule with `- `");
    if (list.size() > kMaxRules) refuse(list, fmt::format("over {} rules", kMaxRules));
    std::vector<Rule> rules;
    for (const YAML::Node& node : list) {
      Rule rule = read_rule(node, rules.size() + 1);
      if (std::ranges::count(rules, rule.name, &Rule::name) > 0) {
        refuse(node, fmt::format("two rules are named {}; rename one", rule.name));
      }
      rules.push_back(std::move(rule));
    }
    return rules;
  }

 private:
  Rule read_rule(const YAML::Node& node, size_t position) const {
    Rule rule{.name = fmt::format("rule-{}", position)};
    expect_keys(node, "a rule",
                {"name", "match", "block", "exempt", "throttle", "backends", "count_only"});
    read_one(node, "name", [&](const std::string& text) { rule.name = checked_name(text); });
    read_one(node, "block", [&](const std::string& text) { rule.block = files::parse_bool(text); });
    read_one(node, "exempt",
             [&](const std::string& text) { rule.exempt = files::parse_bool(text); });
    read_one(node, "count_only",
             [&](const std::string& text) { rule.count_only = files::parse_bool(text); });
    read_each(node, "backends", [&](const std::string& text) {
      for (const std::string& item : files::split_list(text, ", ")) {
        rule.backends.push_back(Value{item}.remote_address());
      }
    });
    if (node["throttle"]) rule.throttle = read_throttle(node["throttle"]);
    if (!node["match"]) refuse(node, "a rule needs `match`; write `match: {}` for every request");
    rule.match = read_match(node["match"]);

    const int actions = int{rule.block} + int{rule.exempt} + int{rule.throttle.has_value()};
    if (actions > 1 || (rule.block && !rule.backends.empty())) {
      refuse(node, "these actions contradict each other; keep one, or make two rules");
    }
    if (actions == 0 && rule.backends.empty() && !rule.count_only) {
      refuse(node,
             "the rule does nothing; give `block: true`, `exempt: true`, `throttle`, "
             "`backends` or `count_only: true`");
    }
    return rule;
  }

  Match read_match(const YAML::Node& node) const {
    expect_keys(node, "`match`", names_of<MatchKey>());
    Match match;
    for (const MatchKey key : Match::kKeys) {
      read_each(node, std::string(to_string(key)),
                [&](const std::string& text) { match.add(key, text, folder_); });
    }
    return match;
  }

  Throttle read_throttle(const YAML::Node& node) const {
    expect_keys(node, "`throttle`", {"rate", "concurrent", "per"});
    Throttle throttle;
    read_one(node, "rate", std::bind_front(&Throttle::set_rate, &throttle));
    read_one(node, "concurrent", std::bind_front(&Throttle::set_concurrent, &throttle));
    read_one(node, "per", std::bind_front(&Throttle::set_per, &throttle));
    if (throttle.rate == 0 && throttle.concurrent == 0) {
      refuse(node, "a throttle needs `rate`, `concurrent` or both");
    }
    return throttle;
  }

  static std::string checked_name(const std::string& name) {
    const auto is_allowed = [](unsigned char c) {
      return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.';
    };
    if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, is_allowed)) {
      throw Error(fmt::format("{} cannot be a name; use up to {} letters, digits, `-`, `_` and `.`",
                              files::quote(name), kMaxNameBytes));
    }
    return name;
  }

  // A mistyped key must not be skipped, since the rule would then match more than was meant.
  void expect_keys(const YAML::Node& node, std::string_view what,
                   const std::vector<std::string>& keys) const {
    if (!node.IsMap()) {
      refuse(node, fmt::format("{} must be pairs of `key: value`, with a space after each colon; "
                               "its keys are {}",
                               what, fmt::join(keys, ", ")));
    }
    for (const auto& entry : node) {
      const std::string& typed = entry.first.Scalar();
      if (std::ranges::count(keys, typed) > 0) continue;
      refuse(entry.first, fmt::format("unknown key {} in {}; did you mean {}?", files::quote(typed),
                                      what, files::quote(nearest_of(typed, keys))));
    }
  }

  using Take = std::function<void(const std::string&)>;

  void read_one(const YAML::Node& map, const std::string& key, const Take& take) const {
    if (const YAML::Node value = map[key]) read_scalar(map, value, key, take);
  }

  void read_each(const YAML::Node& map, const std::string& key, const Take& take) const {
    const YAML::Node value = map[key];
    if (!value || !value.IsSequence()) return read_one(map, key, take);
    if (value.size() == 0)
      refuse(value, key + ": the list is empty; give a value, or remove the key");
    for (const YAML::Node& item : value) read_scalar(value, item, key, take);
  }

  void read_scalar(const YAML::Node& parent, const YAML::Node& value, const std::string& key,
                   const Take& take) const {
    // An empty value has the position of whatever follows it.
    if (value.IsNull()) refuse(parent, key + ": a value is missing; give one, or remove the key");
    if (!value.IsScalar()) refuse(value, key + ": expected one value here; put it in quotes");
    try {
      take(std::string(files::trim(value.Scalar())));
    } catch (const Error& error) {
      refuse(value, fmt::format("{}: {}", key, error.what()));
    }
  }

  [[noreturn]] void refuse(const YAML::Node& node, const std::string& cause) const {
    throw Error(fmt::format("{}:{}: rules: {}", file_, node.Mark().line + 1, cause));
  }

  const std::string& file_;
  const std::filesystem::path& folder_;
};

}  // namespace

std::vector<Rule> read_rules(const YAML::Node& list, const std::string& file,
                             const std::filesystem::path& folder) {
  return RuleReader(file, folder).read(list);
}

}  // namespace kubefront::config
