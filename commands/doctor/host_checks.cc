#include "commands/doctor/host_checks.h"

#include <fmt/format.h>

#include "commands/doctor/service_user.h"
#include "proxy/client/lookup.h"
#include "proxy/config/clusters.h"
#include "proxy/discovery/own_address.h"
#include "tls/pki.h"

namespace kubefront::doctor {
namespace {

using nlohmann::json;

constexpr const char* kSubject = "this host's kubefront";

void check_listeners(const config::Config& config, const json& status, const Reporter& reporter) {
  std::vector<std::string> wanted;
  for (const files::HostPort& address : config.listen) wanted.push_back(address.to_string());
  const std::vector<std::string> actual = status.value("listen", wanted);
  if (!std::ranges::is_permutation(actual, wanted)) {
    reporter.fail("listen",
                  fmt::format("listens on {}, and the file says {}", fmt::join(actual, ", "),
                              fmt::join(wanted, ", ")),
                  "run `kubefront reload`");
  } else if (status.value("config_digest", config.file_digest) != config.file_digest) {
    reporter.warn("reload", "has not read the file since it was changed", "run `kubefront reload`");
  }
}

// `join` writes this rule where a virtual address shares its port with the node's apiserver.
bool has_redirect(const config::Config& config) {
  const bool is_cluster = !config::cluster_of(config.file).empty();
  const std::filesystem::path folder = config.file.parent_path();
  return tls::is_present((is_cluster ? folder.parent_path() : folder) / "redirect.nft");
}

// A balancer may change the port, so this is no error. `peers` says where an instance belongs.
void check_port(const config::Config& config, const Reporter& reporter) {
  const auto leads_here = [&](const files::HostPort& peer) {
    return std::ranges::any_of(client::look_up(peer.host).addresses, [&](const std::string& ip) {
      return discovery::is_own_address(config.listen, {ip, peer.port});
    });
  };
  if (!config.endpoint ||
      std::ranges::count(config.listen, config.endpoint->port, &files::HostPort::port) > 0 ||
      has_redirect(config) || std::ranges::any_of(config.peers, leads_here)) {
    return;
  }
  reporter.warn("listen",
                fmt::format("listens on port {}, but the endpoint has port {}",
                            config.listen.front().port, config.endpoint->port),
                "set `listen` to that port, unless a balancer in front of it changes the port");
}

void check_peers(const json& status, Findings& findings) {
  const json instances = status.value("instances", json::array());
  for (size_t i = 1; i < instances.size(); ++i) {
    const json& peer = instances[i];
    if (peer.at("old_process") == true) continue;
    const Reporter reporter(findings, "peer " + peer.at("address").get<std::string>());
    if (peer.at("answered") != true) {
      reporter.fail("peer", "does not answer: " + peer.at("problem").get<std::string>(),
                    "run `kubefront doctor` there, and compare its `listen` with `peers`. If it is "
                    "gone for good, run `kubefront certs retire` for it, or take it out of `peers` "
                    "everywhere");
    } else if (peer.at("ready") != true) {
      reporter.fail("peer", "is not ready", "run `kubefront doctor` there");
    } else {
      reporter.ok("peer", "is ready, and has the same rules and drains");
    }
  }
}

// Some faults show only in the traffic, such as a rule that refuses tokens which it cannot name.
void add_warnings(const json& status, const Reporter& reporter) {
  for (const std::string& warning : status.at("warnings").get<std::vector<std::string>>()) {
    if (warning.ends_with("run `kubefront doctor` there")) continue;  // check_peers() has it
    const size_t fix = warning.rfind("; ");
    reporter.warn("instance", warning.substr(0, fix),
                  fix != std::string::npos ? warning.substr(fix + 2) : "see its log");
  }
}

}  // namespace

void check_files(const config::Config& config, Findings& findings) {
  const Reporter reporter(findings, "files");
  const User user = service_user(config);
  if (!can_act_as(user)) {
    return reporter.not_checked(
        "files", fmt::format("whether the service's user, {}, can use them", user.name),
        "run this with sudo");
  }
  const std::vector<FileProblem> problems = files_denied_to(user, config);
  for (const FileProblem& problem : problems) reporter.fail("files", problem.fact, problem.fix);
  if (problems.empty()) reporter.ok("files", fmt::format("the user {} can use them", user.name));
}

void check_process(const config::Config& config, const Process& process, bool may_be_elsewhere,
                   Findings& findings) {
  using Reach = Process::Reach;
  const Reporter reporter(findings, kSubject);
  const std::string cluster = config::cluster_of(config.file);
  const std::string unit = cluster.empty() ? "kubefront" : config::unit_of(cluster);
  std::error_code ignored;
  if (process.reach == Reach::kForbidden)
    return reporter.not_checked("process", process.problem, "run this with sudo");
  if (process.reach == Reach::kSilent) {
    return reporter.fail("process", process.problem,
                         fmt::format("it hangs or is stopped; run `systemctl restart {}`", unit));
  }
  if (process.reach == Reach::kAbsent && may_be_elsewhere && !exists(config.state_dir, ignored)) {
    return reporter.not_checked("process", "none runs here",
                                "run `kubefront doctor` on each of its hosts too");
  }
  if (process.reach == Reach::kAbsent) {
    return reporter.fail("process", "kubefront does not run on this host with this file",
                         fmt::format("start it, and read `journalctl -u {}`; or pass --endpoint "
                                     "HOST:PORT if it runs on another host",
                                     unit));
  }
  const json& status = process.status;
  status.at("ready") == true
      ? reporter.ok("process", "runs, and is ready")
      : reporter.fail("process",
                      "is not ready: " + status.at("not_ready_reason").get<std::string>(),
                      "mend the errors above");
  check_listeners(config, status, reporter);
  check_port(config, reporter);
  add_warnings(status, reporter);
  check_peers(status, findings);
}

}  // namespace kubefront::doctor
