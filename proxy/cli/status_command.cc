#include <fmt/core.h>

#include <algorithm>

#include "proxy/base/log_format.h"
#include "proxy/cli/admin_client.h"
#include "proxy/cli/commands.h"

namespace kubefront::cli {
namespace {

using Row = std::vector<std::string>;
constexpr size_t kChangesShown = 10;

// The first row is the heading; a table with no other is left out.
void print_table(std::vector<Row> rows) {
  if (rows.size() < 2) return;
  std::vector<size_t> widths(rows.front().size());
  for (Row& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = row[i].empty() ? "-" : log::printable(row[i]);
      widths[i] = std::max(widths[i], row[i].size());
    }
  }
  fmt::print("\n");
  for (const Row& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) fmt::print("{:{}}  ", row[i], widths[i]);
    fmt::print("{}\n", row.back());
  }
}

std::string rough_duration(int64_t seconds) {
  for (const auto& [unit, length] : {std::pair{'d', 86400L}, {'h', 3600L}, {'m', 60L}}) {
    if (seconds >= 2 * length) return fmt::format("{}{}", seconds / length, unit);
  }
  return fmt::format("{}s", std::max<int64_t>(seconds, 0));
}

std::string percent(double share) {
  return fmt::format("{:.0f}%", share * 100);
}

std::string verdict(const ProxyStatus& status) {
  if (!status.ready) return "NOT READY: " + status.not_ready_reason;
  return status.failing_open ? "FAILING OPEN: no backend passes its check" : "ready";
}

void print_backends(const ProxyStatus& status) {
  std::vector<Row> rows{
      {"BACKEND", "STATE", "FOR", "VERSION", "SHARE", "IN-FLIGHT", "WATCHES", "TUNNELS", "REASON"}};
  for (const ProxyStatus::Backend& backend : status.backends) {
    const std::string address = backend.address == backend.name ? "" : " (" + backend.address + ")";
    const std::string state =
        backend.state + (backend.draining ? ",draining" : "") + (backend.removed ? ",removed" : "");
    rows.push_back({backend.name + address, state, rough_duration(status.now - backend.since),
                    backend.version, percent(backend.recent_share),
                    std::to_string(backend.open_requests), std::to_string(backend.open_watches),
                    std::to_string(backend.open_tunnels), backend.reason});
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
  for (const auto& user : status.users) rows.push_back({percent(user.recent_share), user.name});
  print_table(std::move(rows));
}

void print_certificates(const ProxyStatus& status) {
  std::vector<Row> rows{{"CERTIFICATE", "EXPIRES"}};
  for (const auto& certificate : status.certificates) {
    const int64_t left = certificate.not_after - status.now;
    rows.push_back({certificate.name, left > 0 ? "in " + rough_duration(left)
                                               : "EXPIRED " + rough_duration(-left) + " ago"});
  }
  print_table(std::move(rows));
}

int show_status(const Arguments& arguments) {
  const ProxyStatus status = AdminClient(arguments).status();
  if (arguments.value("--output") == "json") {
    fmt::print("{}", status.json);
  } else {
    const std::string summary =
        fmt::format("kubefront {}, {} mode, up {}, client connections: {}", status.version,
                    status.mode, rough_duration(status.now - status.started), status.connections);
    fmt::print("{}\n{}\n", log::printable(summary), log::printable(verdict(status)));
    print_backends(status);
    print_changes(status);
    print_users(status);
    print_certificates(status);
  }
  return status.ready ? kExitSuccess : kExitFailure;
}

}  // namespace

Command status_command() {
  return {.name = "status",
          .summary = "Show what a running proxy is doing",
          .description =
              "Shows each backend's state and load, recent failovers, the busiest users and\n"
              "certificate expiry. Exits with 1 if the proxy is not ready or does not answer.",
          .examples = {"kubefront status", "kubefront status --admin 127.0.0.1:19443 -o json"},
          .options = {AdminClient::option(), output_option()},
          .run = show_status};
}

}  // namespace kubefront::cli
