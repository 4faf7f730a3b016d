#include "proxy/admin/status_json.h"

#include "proxy/admin/rules_json.h"
#include "proxy/admin/warnings.h"
#include "proxy/base/log.h"
#include "version.h"

namespace kubefront::admin {
namespace {

void add_counts(Json& status, const Counts& counts) {
  for (const Metric* metric : Metric::all()) {
    Json& place = status[Json::json_pointer(std::string(metric->names().status))];
    for (size_t i = 0; i < metric->label_values().size(); ++i) {
      (metric->label().empty() ? place : place[metric->label_values()[i]]) = counts.of(*metric, i);
    }
  }
}

Json backends_json(const Report& report, const History& history) {
  Json backends = Json::array();
  for (const BackendReport& backend : report.backends) {
    const BackendStats& traffic = report.traffic(backend);
    backends.push_back({{"name", backend.name},
                        {"address", backend.address},
                        {"state", to_string(backend.state)},
                        {"reason", backend.reason},
                        {"since", backend.since},
                        {"since_first_check", backend.since_first_check},
                        {"silent_since", backend.silent_since},
                        {"version", backend.version},
                        {"certificate_not_after", backend.certificate.not_after},
                        {"usable", backend.usable},
                        {"draining", backend.draining},
                        {"removed", backend.removed},
                        {"requests", traffic.requests},
                        {"failures", traffic.failures},
                        {"recent_share", rounded(history.recent_share(backend.address))},
                        {"open_requests", traffic.open_requests},
                        {"open_watches", traffic.open_watches},
                        {"open_tunnels", traffic.open_tunnels},
                        {"connections_opened", traffic.connections_opened}});
  }
  return backends;
}

Json changes_json(const Report& report) {
  Json changes = Json::array();
  for (const health::StateChange& change : report.recent_changes) {
    changes.push_back({{"time", change.time},
                       {"backend", change.backend},
                       {"from", to_string(change.from)},
                       {"to", to_string(change.to)},
                       {"reason", change.reason},
                       {"silent", change.silent}});
  }
  return changes;
}

Json drains_json(const Report& report) {
  Json drains = Json::array();
  for (const health::Drain& drain : report.drains) {
    drains.push_back({{"address", drain.address},
                      {"began", drain.began},
                      {"finished", drain.finished},
                      {"ended", drain.ended},
                      {"learnt_late", drain.was_learnt_late}});
  }
  return drains;
}

Json certificates_json(const Report& report) {
  Json certificates = Json::array();
  for (const CertificateReport& certificate : report.certificates) {
    certificates.push_back({{"name", certificate.name},
                            {"not_after", certificate.not_after},
                            {"near_end", certificate.is_near_end}});
  }
  return certificates;
}

Json pods_json(const pods::Publication& pods) {
  return {{"advertise", pods.advertise},
          {"listed", pods.listed},
          {"addresses", pods.addresses},
          {"problem", pods.problem}};
}

Json users_json(const Report& report) {
  Json users = Json::array();
  for (const observe::CallerTable::Share& share : report.users) {
    users.push_back({{"name", share.user},
                     {"claimed_name", share.claim},
                     {"recent_share", rounded(share.of_requests)}});
  }
  return users;
}

}  // namespace

std::string status_json(const Report& report, const History& history, UserNames user_names) {
  const observe::Stats& stats = report.stats;
  Json status({{"version", kVersion},
               {"mode", report.mode},
               {"pid", report.pid},
               {"listen", report.listen},
               {"config_digest", report.config_digest},
               {"now", report.now},
               {"started", report.started},
               {"ready", report.not_ready_reason.empty()},
               {"not_ready_reason", report.not_ready_reason},
               {"failing_open", report.failing_open},
               {"warnings", warnings_of(report)},
               {"peer_warnings", report.peers.warnings},
               {"tls", report.tls_policy},
               {"connections_by_worker", report.connections_by_worker},
               {"log_lines_lost", log::lost_lines()},
               {"backends", backends_json(report, history)},
               {"recent_requests", history.recent_requests()},
               {"local_replies", stats.local.requests},
               {"local_failures", stats.local.failures},
               {"rules", user_names == UserNames::kShown ? rules_json(report.rules)
                                                         : rule_counts_json(report.rules)},
               {"list_queue", list_queue_json(report.list_queue)},
               {"recent_changes", changes_json(report)},
               {"drains", drains_json(report)},
               {"certificates", certificates_json(report)},
               {"renewal",
                {{"instance", report.renewal.name},
                 {"due", report.renewal.due_at},
                 {"overdue", report.renewal.is_overdue(report.now)},
                 {"problem", report.renewal.problem}}},
               {"pods", report.pods ? pods_json(*report.pods) : Json()},
               {"users", user_names == UserNames::kShown ? users_json(report) : Json()}});
  add_counts(status, stats.counts);
  return to_text(status);
}

std::string history_json(const History& history, int64_t now) {
  Json samples = Json::array();
  for (const History::Sample& sample : history.samples()) {
    const auto load_json = [&sample](const History::Load& load) -> Json {
      const auto seconds = static_cast<double>(sample.seconds);
      return {{"per_second", rounded(static_cast<double>(load.started) / seconds)},
              {"failures_per_second", rounded(static_cast<double>(load.failed) / seconds)},
              {"open", load.open}};
    };
    Json backends = Json::object();
    for (const auto& [address, load] : sample.backends) backends[address] = load_json(load);
    samples.push_back({{"time", sample.time},
                       {"backends", std::move(backends)},
                       {"local", load_json(sample.local)}});
  }
  return to_text({{"now", now}, {"samples", std::move(samples)}}, -1);
}

std::string control_json(const Report& report) {
  return to_text({{"instance", report.instance_id}, {"folder", report.control_folder}});
}

std::string error_json(std::string_view message) {
  return to_text({{"error", message}});
}

}  // namespace kubefront::admin
