#pragma once

#include <nlohmann/json.hpp>

#include "proxy/config/rule.h"

namespace kubefront::admin {

// With the keys of the configuration file. It is a stored format too.
nlohmann::ordered_json to_json(const config::Rule& rule);
// Reads a block or a throttle, as commands make them. Throws Error or a JSON exception.
config::Rule command_rule_from(const nlohmann::ordered_json& json);
// Its name is derived from its match, and so holds no user's name.
config::Rule command_rule(config::Match match, std::optional<config::Throttle> throttle);

}  // namespace kubefront::admin
