#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <thread>

#include "commands/cli/admin_client.h"
#include "commands/cli/commands.h"
#include "proxy/base/log_format.h"

namespace kubefront::cli {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::milliseconds kPollInterval{200};
constexpr std::chrono::seconds kProgressInterval{1};

// Such as "1 request, 20 watches"; empty when the backends are idle.
std::string remaining_work(const ProxyStatus& status, const std::vector<std::string>& addresses) {
  uint64_t requests = 0;
  uint64_t watches = 0;
  uint64_t tunnels = 0;
  for (const ProxyStatus::Backend& backend : status.backends) {
    if (std::find(addresses.begin(), addresses.end(), backend.address) == addresses.end()) continue;
    if (!backend.draining && !backend.removed) {
      throw Error(backend.address +
                  " is in service again: it was undrained, or kubefront restarted");
    }
    requests += backend.open_requests;
    watches += backend.open_watches;
    tunnels += backend.open_tunnels;
  }
  std::vector<std::string> parts;
  const auto add = [&parts](uint64_t count, std::string_view noun, std::string_view plural) {
    if (count > 0) parts.push_back(fmt::format("{} {}{}", count, noun, count > 1 ? plural : ""));
  };
  add(requests, "request", "s");
  add(watches, "watch", "es");
  add(tunnels, status.mode == "passthrough" ? "connection" : "tunnel", "s");
  for (const InstanceStatus& each : status.instances) {
    if (each.linked && !each.answered)
      parts.push_back("no answer from " + log::printable(each.title()));
  }
  return fmt::format("{}", fmt::join(parts, ", "));
}

void say(const std::string& line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

int drain(const Arguments& arguments) {
  const AdminClient admin(arguments);
  const auto timeout = arguments.parse("--timeout", files::parse_duration);
  const auto change = admin.drain(arguments.value("BACKEND"), arguments.has("--force"));
  const int exit_code = exit_code_for(change);
  const std::vector<std::string> addresses = change.at("backends");
  const std::string names = fmt::format("{}", fmt::join(addresses, ", "));
  say("draining " + names);
  print_holders(change);

  const auto start = Clock::now();
  auto next_progress = start;
  ProxyStatus status;
  for (std::string shown;; std::this_thread::sleep_for(kPollInterval)) {
    status = admin.status();
    const std::string work = remaining_work(status, addresses);
    if (work.empty()) break;
    if (timeout && Clock::now() - start >= *timeout) {
      throw Error(fmt::format("{} still has {} after {}; it stays drained", names, work,
                              arguments.value("--timeout")));
    }
    if (work == shown || Clock::now() < next_progress) continue;
    say("waiting for " + work);
    shown = work;
    next_progress = Clock::now() + kProgressInterval;
  }
  if (!unanswered_lines(status.instances).empty()) {
    warn_of_unanswered(status.instances);
    throw Error(fmt::format("{} is idle on {}, but may be in use elsewhere; it stays drained",
                            names, answered_titles(status.instances)));
  }
  say("idle: " + names);
  return exit_code;
}

}  // namespace

Command drain_command() {
  return {.name = "drain",
          .summary = "Take a backend out of service, and wait until it is idle",
          .description =
              "The backend gets no new requests and its watches move. Tunnels and log streams\n"
              "run to their end. It stays drained until `kubefront undrain`, even if this\n"
              "command is interrupted. A restart ends the drain only if there is no\n"
              "`state_dir` and no peer. It holds on all instances, and waits for all.",
          .examples = {"kubefront drain cp2:6443 --timeout 5m"},
          .options = join_options(
              {{{.name = "BACKEND",
                 .value_name = "BACKEND",
                 .help = "A name or an address, as in `kubefront status`",
                 .required = true},
                {.name = "--force", .help = "Drain it even if no other backend is usable"},
                {.name = "--timeout",
                 .value_name = "DURATION",
                 .help = "Stop waiting after this long, and exit with 1"}},
               Instance::options()}),
          .run = drain};
}

}  // namespace kubefront::cli
