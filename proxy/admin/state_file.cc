#include "proxy/admin/state_file.h"

#include <fmt/core.h>

#include "files/error.h"
#include "files/text_file.h"
#include "files/values.h"

namespace kubefront::admin {
namespace {

constexpr int kStateVersion = 1;
constexpr size_t kMaxStateBytes = size_t{64} << 20;

State parse_state(const std::string& text) {
  const Json json = Json::parse(text);
  if (json.at("version") != kStateVersion) throw Error("a later release of kubefront wrote it");
  State state{Ledger::from_json(json), json.value("peers", std::vector<std::string>())};
  for (const std::string& peer : state.peers) {
    if (!files::parse_host_port(peer).is_ip()) throw Error("a peer has no IP address");
  }
  return state;
}

}  // namespace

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

void save_state(const std::filesystem::path& state_dir, const State& state) {
  Json json{{"version", kStateVersion}};
  json.update(state.ledger.to_json());
  json["peers"] = state.peers;
  const std::string text = to_text(json);
  if (text.size() > kMaxStateBytes) throw Error("the rules are too large to save; remove some");
  files::write_atomically(state_dir / kStateFile, text, 0600);
}

}  // namespace kubefront::admin
