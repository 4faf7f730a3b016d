#include "proxy/admin/state_file.h"

#include <fmt/core.h>

#include "files/error.h"
#include "files/text_file.h"
#include "proxy/admin/json.h"
#include "proxy/admin/rule_json.h"

namespace kubefront::admin {
namespace {

constexpr int kStateVersion = 1;
constexpr size_t kMaxStateBytes = size_t{64} << 20;

}  // namespace

State parse_state(const std::string& text) {
  const Json json = Json::parse(text);
  if (json.at("version") != kStateVersion) throw Error("a later release of kubefront wrote it");
  State state{.drained = json.at("drained")};
  for (const Json& saved : json.at("rules").get_ref<const Json::array_t&>()) {
    state.rules.push_back(
        {command_rule_from(saved), saved.at("by"), saved.at("created"), saved.at("expires")});
    // The name is a digest of the match, so this notices a changed letter in it.
    if (state.rules.back().rule.name != saved.at("name").get<std::string>())
      throw Error("a rule does not fit its name");
  }
  return state;
}

State load_state(const std::filesystem::path& state_dir) {
  const std::filesystem::path path = state_dir / kStateFile;
  std::error_code ignored;
  if (symlink_status(path, ignored).type() == std::filesystem::file_type::not_found) return {};
  const std::string text = files::read_text(path, kMaxStateBytes);
  try {
    return parse_state(text);
  } catch (const std::exception& error) {
    throw Error(
        fmt::format("{} is damaged or cannot be used ({}). It holds the blocks, throttles and "
                    "drains that commands have made. Restore it, or move it away to start "
                    "without them; the log names each one",
                    path.string(), error.what()));
  }
}

std::string state_to_text(const State& state) {
  Json rules = Json::array();
  for (const CommandRule& each : state.rules) {
    rules.push_back(to_json(each.rule));
    rules.back().update({{"by", each.by}, {"created", each.created}, {"expires", each.expires}});
  }
  return to_text(
      {{"version", kStateVersion}, {"rules", std::move(rules)}, {"drained", state.drained}});
}

void save_state(const std::filesystem::path& state_dir, const State& state) {
  const std::string text = state_to_text(state);
  if (text.size() > kMaxStateBytes) throw Error("the rules are too large to save; remove some");
  files::write_atomically(state_dir / kStateFile, text, 0600);
}

}  // namespace kubefront::admin
