#include "commands/cli/instance_lines.h"

#include <fmt/format.h>

#include "commands/cli/command.h"
#include "proxy/base/log_format.h"

namespace kubefront::cli {

Instances instances_in(const nlohmann::json& body) {
  return body.value("instances", Instances());
}

std::vector<std::string> unanswered_lines(const Instances& instances) {
  std::vector<std::string> lines;
  for (const InstanceStatus& each : instances) {
    if (each.answered) continue;
    lines.push_back(
        log::printable(fmt::format("{} is not counted: {}", each.title(), each.problem)));
  }
  return lines;
}

void warn_of_unanswered(const Instances& instances) {
  for (const std::string& line : unanswered_lines(instances)) warn(line);
}

std::string answered_titles(const Instances& instances) {
  std::vector<std::string> titles;
  for (const InstanceStatus& each : instances) {
    if (each.answered && !each.old_process) titles.push_back(each.title());
  }
  return log::printable(fmt::to_string(fmt::join(titles, ", ")));
}

}  // namespace kubefront::cli
