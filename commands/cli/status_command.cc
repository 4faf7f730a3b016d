#include <fmt/format.h>

#include "commands/cli/admin_client.h"
#include "commands/cli/commands.h"
#include "commands/cli/table.h"
#include "proxy/base/log_format.h"

namespace kubefront::cli {
namespace {

constexpr size_t kChangesShown = 10;

// The first row is the heading; a table with no other is left out.
void print_table(std::vector<Row> rows) {
  if (rows.size() > 1) fmt::print("\n{}\n", fmt::join(format_table(std::move(rows)), "\n"));
}

std::string verdict(const ProxyStatus& status) {
  if (!status.ready) return "NOT READY: " + status.not_ready_reason;
  return status.failing_open ? "FAILING OPEN: no backend passes its check" : "ready";
}

void print_pods(const pods::Publication& pods) {
  const std::string line =
      fmt::format("pods: {} is {} in the kubernetes Service (kubefront addresses there: {}){}",
                  pods.advertise, pods.listed ? "listed" : "NOT listed", pods.addresses,
                  pods.problem.empty() ? "" : "; PROBLEM: " + pods.problem);
  fmt::print("{}\n", log::printable(line));
}

void print_instances(const ProxyStatus& status) {
  if (status.instances.size() < 2) return;
  std::vector<Row> rows{{"INSTANCE", "STATE", "UP", "VERSION", "CONNECTIONS"}};
  for (const InstanceStatus& each : status.instances) {
    const char* state = each.old_process ? "finishing" : each.ready ? "ready" : "NOT READY";
    rows.push_back(each.answered ? Row{each.title(), state, rough_duration(each.uptime),
                                       each.version, std::to_string(each.connections)}
                                 : Row{each.title(), "NO ANSWER", "", "", ""});
  }
  print_table(std::move(rows));
}

void print_backends(const ProxyStatus& status) {
  std::vector<Row> rows{
      {"BACKEND", "STATE", "FOR", "VERSION", "SHARE", "IN-FLIGHT", "WATCHES", "TUNNELS", "REASON"}};
  for (const ProxyStatus::Backend& backend : status.backends) {
    const std::string address = backend.address == backend.name ? "" : " (" + backend.address + ")";
    const bool silent = backend.silent_since != 0;
    const std::string state = backend.state + (silent ? ",silent" : "") +
                              (backend.draining ? ",draining" : "") +
                              (backend.removed ? ",removed" : "");
    // The checks find a silent backend out a little later, or have found it down before.
    int64_t since = silent ? backend.silent_since : backend.since;
    if (backend.state != "ready") since = std::min(since, backend.since);
    const std::string duration = rough_duration(status.now - since) +
                                 (backend.since_first_check && backend.state != "ready" ? "+" : "");
    rows.push_back({backend.name + address, state, duration, backend.version,
                    percent(backend.recent_share), std::to_string(backend.open_requests),
                    std::to_string(backend.open_watches), std::to_string(backend.open_tunnels),
                    backend.reason});
  }
  print_table(std::move(rows));
}

void print_changes(const ProxyStatus& status) {
  std::vector<Row> rows{{"CHANGED", "BACKEND", "FROM", "TO", "REASON"}};
  const auto& changes = status.recent_changes;
  for (auto it = changes.rbegin(); it != changes.rend() && rows.size() <= kChangesShown; ++it) {
    if (it->from == "unknown" && it->to == "ready") continue;
    rows.push_back({rough_duration(status.now - it->time) + " ago", it->backend, it->from, it->to,
                    it->reason});
  }
  print_table(std::move(rows));
}

void print_users(const ProxyStatus& status) {
  std::vector<Row> rows{{"SHARE", "USER"}};
  for (const auto& user : status.users)
    rows.push_back({percent(user.recent_share), with_claim(user.name, user.claimed_name)});
  print_table(std::move(rows));
}

void print_certificates(const ProxyStatus& status) {
  std::vector<Row> rows{{"CERTIFICATE", "EXPIRES"}};
  for (const auto& certificate : status.certificates) {
    rows.push_back({certificate.name, time_left(certificate.not_after - status.now)});
  }
  print_table(std::move(rows));
  if (status.instance_name.empty() || status.renewal_due <= status.now) return;
  fmt::print("This instance, {}, renews its own in {}.\n", log::printable(status.instance_name),
             rough_duration(status.renewal_due - status.now));
}

int show_status(const Arguments& arguments) {
  if (print_link_if_asked(arguments)) return kExitSuccess;
  const ProxyStatus status = AdminClient(arguments).status();
  if (arguments.value("--output") == "json") {
    fmt::print("{}", status.json);
  } else {
    const std::string summary =
        fmt::format("kubefront {}, {} mode, up {}, client connections: {}", status.version,
                    status.mode, rough_duration(status.now - status.started), status.connections);
    fmt::print("{}\n{}\n", log::printable(summary), log::printable(verdict(status)));
    for (const std::string& warning : status.warnings)
      fmt::print("WARNING: {}\n", log::printable(warning));
    if (status.pods) print_pods(*status.pods);
    print_instances(status);
    print_backends(status);
    if (status.followers > 0) {
      fmt::print("Shared watches: {} of those, for {} more\n", status.shared_watches,
                 status.followers);
    }
    print_changes(status);
    print_users(status);
    if (!status.rules.empty())
      fmt::print("\n{}\n", fmt::join(rule_table(status.rules, status.now), "\n"));
    print_certificates(status);
    if (!status.has_names)
      fmt::print("\nCallers and rules are shown only to root and kubefront's user, on its host.\n");
  }
  return status.ready ? kExitSuccess : kExitFailure;
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show what a running proxy is doing",
          .description =
              "Shows each instance, each backend's state and load, recent failovers, the\n"
              "busiest users and certificate expiry. Exits with 1 if this instance is not ready\n"
              "or does not answer. On a host with several clusters, and none named, it gives a\n"
              "line for each.",
          .examples = {"kubefront status", "kubefront status --link",
                       "kubefront status --config kubefront.yaml -o json"},
          .options = join_options({{link_option()}, Instance::options(), {output_option()}}),
          .run = show_status};
}

}  // namespace kubefront::cli
