#include "proxy/supervisor/hot_restart_state.h"

#include <nlohmann/json.hpp>
#include <sstream>

#include "proxy/kube/url.h"

namespace kubefront::health {

// These names are part of the format, and so are the numbers of BackendState.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(BackendReport, address, state, since,
                                                since_first_check, silent_since)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(StateChange, time, backend, from, to, reason,
                                                silent)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Drain, address, began, finished, ended,
                                                was_learnt_late)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(HealthHistory, backends, changes, drains)

}  // namespace kubefront::health

namespace kubefront::supervisor {
namespace {

using nlohmann::json;

health::HealthHistory parse_history(std::string_view text) {
  const auto is_known = [](health::BackendState state) {
    return state < health::BackendState::kCount;
  };
  try {
    auto history = json::parse(text).get<health::HealthHistory>();
    std::erase_if(history.backends, [&](const auto& backend) { return !is_known(backend.state); });
    std::erase_if(history.changes, [&](const auto& change) {
      return !is_known(change.from) || !is_known(change.to);
    });
    return history;
  } catch (const json::exception&) {
    return {};
  }
}

}  // namespace

// Words with spaces between them. A reader skips those that it does not know.
std::string HotRestartState::to_text() const {
  std::string text = was_ready ? "ready" : "";
  if (has_unsaved_changes) text += " unsaved";
  for (const std::string& address : drained) text += " drained=" + address;
  if (!instance.empty()) text += " instance=" + instance;
  text += " page_secret=" + page_secret + " runtime_folder=" + runtime_folder;
  return text + " history=" +
         kube::query_escape(json(history).dump(-1, ' ', false, json::error_handler_t::replace));
}

HotRestartState HotRestartState::from_text(const std::string& text) {
  HotRestartState note;
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    std::string_view value = word;
    const std::string_view key = kube::take_until(value, '=');
    if (key == "ready") note.was_ready = true;
    if (key == "unsaved") note.has_unsaved_changes = true;
    if (key == "drained") note.drained.emplace_back(value);
    if (key == "instance") note.instance = value;
    if (key == "page_secret") note.page_secret = value;
    if (key == "runtime_folder") note.runtime_folder = value;
    const kube::Unescaped unescaped(value, kube::Unescaped::Part::kQuery);
    if (key == "history") note.history = parse_history(unescaped.text());
  }
  return note;
}

}  // namespace kubefront::supervisor
