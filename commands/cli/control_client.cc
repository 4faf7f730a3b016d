#include "commands/cli/control_client.h"

#include <fmt/core.h>
#include <pwd.h>

#include <thread>

#include "commands/cli/cluster_option.h"
#include "commands/cli/instance_lines.h"
#include "proxy/base/clock.h"
#include "proxy/base/log_format.h"
#include "proxy/client/http.h"
#include "proxy/kube/url.h"

namespace kubefront::cli {
namespace {

// Longer than an upgrade may take, during which changes are refused.
constexpr Duration kPatienceInUpgrade = 35s;
// A change is answered only when it is saved, or when a new process has started.
constexpr std::chrono::seconds kPatienceForTheDisk{90};

// NOLINTBEGIN(concurrency-mt-unsafe): the command has one thread
std::string login_name() {
  if (const char* name = std::getenv("SUDO_USER")) return log::printable(name);
  const passwd* account = getpwuid(getuid());
  return account != nullptr ? account->pw_name : "?";
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

ControlClient::Json ControlClient::change(const std::string& method,
                                          const std::string& target) const {
  return Json::parse(call(method, target + "&login=" + kube::query_escape(login_name())));
}

ControlClient::Json ControlClient::change_rule(const std::string& method, const Json& rule) const {
  try {
    return change(method, "/rules?change=" + kube::query_escape(rule.dump()));
  } catch (const Json::type_error&) {
    throw Error("a value is not UTF-8; put `*` in place of the characters that are not ASCII");
  }
}

std::string ControlClient::call(const std::string& method, const std::string& target) const {
  for (const TimePoint deadline = Clock::now() + kPatienceInUpgrade;;
       std::this_thread::sleep_for(100ms)) {
    client::Reply reply =
        client::send(instance_.connect(), {.method = method,
                                           .path = target,
                                           .timeout = method == "GET" ? 10s : kPatienceForTheDisk,
                                           .max_reply_bytes = size_t{256} << 20});
    if (reply.status == 503 && Clock::now() < deadline) continue;
    if (!reply.answered()) {
      throw Error(
          fmt::format("kubefront did not answer ({}); run the command again", reply.problem));
    }
    if (reply.succeeded()) return with_cluster_key(std::move(reply.body), instance_.cluster());
    throw Error(
        log::printable(Json::parse(reply.body).value("error", "kubefront refused the command")));
  }
}

int exit_code_for(const ControlClient::Json& change) {
  std::vector<std::string> problems;
  const auto note_unsaved = [&](const std::string& where, const std::string& problem) {
    if (problem.empty()) return;
    problems.push_back(
        fmt::format("the change is in force{}, but not saved, so a restart would undo it: {}. "
                    "kubefront keeps trying",
                    where, problem));
  };
  note_unsaved("", change.value("save_problem", ""));
  for (const InstanceStatus& each : instances_in(change)) {
    note_unsaved(" on " + each.title(), each.save_problem);
    if (each.answered) continue;
    problems.push_back(fmt::format("{} may not have the change: {}. It will catch up by itself",
                                   each.title(), each.problem));
  }
  for (const std::string& problem : problems) warn(log::printable(problem));
  return problems.empty() ? kExitSuccess : kExitFailure;
}

void print_holders(const ControlClient::Json& change) {
  const Instances instances = instances_in(change);
  if (std::ranges::count(instances, false, &InstanceStatus::old_process) > 1)
    fmt::print("This holds on {}.\n", answered_titles(instances));
}

Option link_option() {
  return {.name = "--link", .help = "Print only the secret link to the status page, with names"};
}

bool print_link_if_asked(const Arguments& arguments) {
  if (!arguments.has("--link")) return false;
  const auto reply = ControlClient::Json::parse(ControlClient(arguments).get("/link"));
  fmt::print("{}\n", arguments.value("--output") == "json"
                         ? reply.dump(2)
                         : log::printable(reply.at("link").get<std::string>()));
  return true;
}

}  // namespace kubefront::cli
