#include <fmt/format.h>

#include <future>

#include "commands/cli/admin_client.h"
#include "commands/cli/commands.h"
#include "commands/cli/table.h"

namespace kubefront::cli {
namespace {

struct Summary {
  HostInstance instance;
  std::optional<ProxyStatus> status;
  std::string problem;  // why it does not answer or is not ready, or else its first warning

  bool is_ready() const { return status && status->ready; }
};

Summary summarize(const HostInstance& instance, const Arguments& arguments) {
  try {
    ProxyStatus status = AdminClient(instance.named_in(arguments)).status();
    std::string problem = status.not_ready_reason;
    if (problem.empty() && !status.warnings.empty()) problem = status.warnings.front();
    return {instance, std::move(status), std::move(problem)};
  } catch (const std::exception& error) {
    return {instance, std::nullopt, error.what()};
  }
}

Row row_of(const Summary& summary) {
  const std::string name =
      summary.instance.cluster.empty() ? summary.instance.flag() : summary.instance.cluster;
  if (!summary.status) return {name, "NO ANSWER", "", "", "", "", summary.problem};
  const ProxyStatus& status = *summary.status;
  const auto ready = std::ranges::count(status.backends, "ready", &ProxyStatus::Backend::state);
  const char* state = !status.ready ? "NOT READY" : status.failing_open ? "FAILING OPEN" : "ready";
  return {name,
          state,
          rough_duration(status.now - status.started),
          fmt::format("{} of {}", ready, status.backends.size()),
          std::to_string(status.connections),
          std::to_string(status.rules.size()),
          summary.problem};
}

nlohmann::ordered_json json_of(const Summary& summary) {
  using Json = nlohmann::ordered_json;
  const HostInstance& instance = summary.instance;
  return {{"cluster", instance.cluster.empty() ? Json() : Json(instance.cluster)},
          {"state_dir", instance.cluster.empty() ? Json(instance.folder.native()) : Json()},
          {"ready", summary.is_ready()},
          {"problem", summary.problem},
          {"status", summary.status ? Json::parse(summary.status->json) : Json()}};
}

}  // namespace

int show_status_of_all(const Arguments& arguments, const std::vector<HostInstance>& instances) {
  // All at once, since each that hangs takes its whole timeout.
  std::vector<std::future<Summary>> asked;
  asked.reserve(instances.size());
  for (const HostInstance& each : instances)
    asked.push_back(std::async(std::launch::async, summarize, each, arguments));
  std::vector<Row> rows{{"CLUSTER", "STATE", "UP", "BACKENDS", "CONNECTIONS", "RULES", "PROBLEM"}};
  nlohmann::ordered_json all = nlohmann::ordered_json::array();
  bool are_ready = true;
  for (std::future<Summary>& each : asked) {
    const Summary summary = each.get();
    rows.push_back(row_of(summary));
    all.push_back(json_of(summary));
    are_ready = are_ready && summary.is_ready();
  }
  if (arguments.value("--output") == "json") {
    fmt::print("{}\n", nlohmann::ordered_json{{"clusters", std::move(all)}}.dump(
                           2, ' ', true, nlohmann::json::error_handler_t::replace));
  } else {
    fmt::print("{}\n", fmt::join(format_table(std::move(rows)), "\n"));
  }
  return are_ready ? kExitSuccess : kExitFailure;
}

}  // namespace kubefront::cli
