#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace kubefront::cli {

// A row of `instances` in the proxy's JSON. The first is the process that was asked.
struct InstanceStatus {
  std::string title() const { return name.empty() ? address : name + " (" + address + ")"; }

  std::string name, address, problem, save_problem;
  bool old_process = false, linked = false, answered = false;
  // Only /status has these.
  std::string version;
  std::vector<std::string> listen;
  bool ready = false;
  int64_t uptime = 0;
  uint64_t connections = 0;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(InstanceStatus, name, address, problem,
                                                save_problem, old_process, linked, answered,
                                                version, listen, ready, uptime, connections)
using Instances = std::vector<InstanceStatus>;

// Of a report or a change; none if the process is of a release that does not say.
Instances instances_in(const nlohmann::json& body);
// A printable line for each that a report does not cover.
std::vector<std::string> unanswered_lines(const Instances& instances);
// Writes those to stderr.
void warn_of_unanswered(const Instances& instances);
// The instances that have answered, such as "lb1 (10.0.0.1:6443), lb2 (10.0.0.2:6443)".
std::string answered_titles(const Instances& instances);

}  // namespace kubefront::cli
