#include "proxy/admin/rule_json.h"

#include "files/error.h"
#include "files/strings.h"
#include "tls/digest.h"

namespace kubefront::admin {
namespace {

using Json = nlohmann::ordered_json;

config::Match match_from(const Json& json) {
  config::Match match;
  for (const auto& [name, values] : json.get_ref<const Json::object_t&>()) {
    const auto* const key =
        std::ranges::find(config::Match::kKeys, name, [](auto each) { return to_string(each); });
    if (key == config::Match::kKeys.end() || values.empty()) {
      throw Error("a rule has an unknown or empty key, " + files::quote(name));
    }
    for (const std::string& value : values.get<std::vector<std::string>>()) match.add(*key, value);
  }
  return match;
}

config::Throttle throttle_from(const Json& json) {
  config::Throttle throttle;
  if (json.contains("rate")) throttle.set_rate(json["rate"].dump());
  if (json.contains("concurrent")) throttle.set_concurrent(json["concurrent"].dump());
  throttle.set_per(json.at("per").get<std::string>());
  return throttle;
}

}  // namespace

Json to_json(const config::Rule& rule) {
  Json json{{"name", rule.name}, {"match", Json::object()}};
  for (const config::MatchKey key : config::Match::kKeys) {
    for (const config::Pattern& value : rule.match[key]) {
      json["match"][std::string(to_string(key))].push_back(value.text());
    }
  }
  if (rule.block) json["block"] = true;
  if (rule.exempt) json["exempt"] = true;
  if (const std::optional<config::Throttle>& throttle = rule.throttle) {
    if (throttle->rate > 0) json["throttle"]["rate"] = throttle->rate;
    if (throttle->concurrent > 0) json["throttle"]["concurrent"] = throttle->concurrent;
    json["throttle"]["per"] = to_string(throttle->per);
  }
  for (const files::HostPort& backend : rule.backends)
    json["backends"].push_back(backend.to_string());
  if (rule.count_only) json["count_only"] = true;
  return json;
}

config::Rule command_rule_from(const Json& json) {
  if (json.value("block", false) == json.contains("throttle")) {
    throw Error("a rule is not exactly one of a block and a throttle");
  }
  return command_rule(
      match_from(json.at("match")),
      json.contains("throttle") ? std::optional(throttle_from(json["throttle"])) : std::nullopt);
}

config::Rule command_rule(config::Match match, std::optional<config::Throttle> throttle) {
  constexpr size_t kDigitsInName = 10;
  const std::string digits = tls::to_hex(tls::sha256(match.to_flags())).substr(0, kDigitsInName);
  // State files hold these names, so neither this nor to_flags() may change. No rule in the file
  // can have a colon in its name.
  return {.name = (throttle ? "throttle:" : "block:") + digits,
          .match = std::move(match),
          .block = !throttle,
          .throttle = throttle};
}

}  // namespace kubefront::admin
