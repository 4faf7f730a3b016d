#include "proxy/cli/control_client.h"

#include <fmt/core.h>
#include <pwd.h>

#include <thread>

#include "proxy/base/log_format.h"
#include "proxy/client/http.h"
#include "proxy/control/state_file.h"
#include "proxy/kube/url.h"
#include "proxy/net/socket.h"
#include "proxy/net/unix_socket.h"

namespace kubefront::cli {
namespace {

constexpr const char* kPackagesStateDir = "/var/lib/kubefront";
// Longer than an upgrade may take, during which changes are refused.
constexpr Duration kPatienceInUpgrade = 35s;

// NOLINTBEGIN(concurrency-mt-unsafe): the command has one thread
std::string login_name() {
  if (const char* name = std::getenv("SUDO_USER")) return log::printable(name);
  const passwd* account = getpwuid(getuid());
  return account != nullptr ? account->pw_name : "?";
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace

Option ControlClient::option() {
  return {"--state-dir", "DIR",
          fmt::format("The proxy's `state_dir` (default {})", kPackagesStateDir)};
}

ControlClient::ControlClient(const Arguments& arguments)
    : state_dir_(arguments.value("--state-dir", kPackagesStateDir)) {}

ControlClient::Json ControlClient::change(const std::string& method, Json change) const {
  change["login"] = login_name();
  try {
    return call(method, "/rules?change=" + kube::query_escape(change.dump()));
  } catch (const Json::type_error&) {
    throw Error("a value is not UTF-8; put `*` in place of the characters that are not ASCII");
  }
}

ControlClient::Json ControlClient::call(const std::string& method,
                                        const std::string& target) const {
  for (const TimePoint deadline = Clock::now() + kPatienceInUpgrade;;
       std::this_thread::sleep_for(100ms)) {
    int error = 0;
    Descriptor socket = net::connect_to(state_dir_ / control::kSocketFile, error);
    if (!socket) throw cannot_connect(error);
    const client::Reply reply =
        client::send(std::move(socket),
                     {.method = method, .path = target, .max_reply_bytes = size_t{256} << 20});
    if (reply.status == 503 && Clock::now() < deadline) continue;
    if (!reply.answered()) {
      throw Error(
          fmt::format("kubefront did not answer ({}); run the command again", reply.problem));
    }
    Json body = Json::parse(reply.body);
    if (reply.succeeded()) return body;
    throw Error(log::printable(body.value("error", "kubefront refused the command")));
  }
}

Error ControlClient::cannot_connect(int error) const {
  std::string_view fix =
      "Set `state_dir` in kubefront's configuration and reload it, or give the folder that is set "
      "there with --state-dir";
  if (error == EACCES) fix = "Run this with sudo";
  if (error == ECONNREFUSED) fix = "kubefront is not running; start it";
  return Error{fmt::format("cannot connect to {}: {}. {}",
                           (state_dir_ / control::kSocketFile).string(), net::describe_error(error),
                           fix)};
}

}  // namespace kubefront::cli
