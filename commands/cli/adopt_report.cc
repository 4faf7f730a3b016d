#include "commands/cli/adopt_report.h"

#include <nlohmann/json.hpp>

namespace kubefront::cli {

std::string AdoptReport::to_json() const {
  using nlohmann::json;
  json report{{"changed", applied},
              {"changes", json::array()},
              {"notes", notes},
              {"backup", backup.empty() ? json() : json(backup)},
              {"next_steps", next_steps}};
  if (!step.empty()) report["step"] = step;
  for (const Change& change : changes) {
    report["changes"].push_back({{"object", change.object},
                                 {"key", change.key},
                                 {"before", change.before},
                                 {"after", change.after}});
  }
  return report.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace kubefront::cli
