#include "proxy/supervisor/reporter.h"

#include <unistd.h>

#include <algorithm>

namespace kubefront::supervisor {
namespace {

// A backend that is no longer configured is shown while a worker still has work on it.
void add_removed_backends(admin::Report& report) {
  for (const auto& entry : report.stats.backends) {
    const std::string& address = entry.first;
    if (std::none_of(report.backends.begin(), report.backends.end(),
                     [&](const auto& backend) { return backend.address == address; })) {
      report.backends.push_back({.name = address,
                                 .address = address,
                                 .reason = "removed; its work is finishing",
                                 .since = report.now,
                                 .removed = true});
    }
  }
}

}  // namespace

Reporter::Reporter(Runtime& runtime)
    : runtime_(runtime), caller_survey_(runtime.loop, runtime.workers), started_(tls::unix_now()) {}

void Reporter::make_report(const admin::ReportParts& parts, admin::AdminServer::Receive receive) {
  // Described first, so that the workers have seen whatever the report says of the backends.
  admin::Report report = describe();
  if (parts.stats) {
    return runtime_.workers.gather_stats(
        [this, report, receive](const observe::Stats& sum) mutable {
          add_stats(report, sum);
          receive(report);
        });
  }
  if (parts.callers) {
    return caller_survey_.ask(*parts.callers, [report, receive](auto snapshot) mutable {
      report.callers = std::move(snapshot);
      receive(report);
    });
  }
  if (parts.client_certificates > 0) {
    report.client_certificates =
        runtime_.workers.shared().certificates.list(parts.client_certificates);
    report.client_certificate_count = runtime_.workers.shared().certificates.size();
  }
  receive(report);
}

void Reporter::add_stats(admin::Report& report, const observe::Stats& stats) {
  constexpr size_t kUsersShown = 10;
  report.stats.merge(stats);
  report.users = runtime_.workers.shared().callers.busiest_users(kUsersShown, runtime_.loop.now());
  report.known_tokens = runtime_.workers.shared().admission.tokens.size();
  for (const health::BackendReport& backend : report.backends) {
    const upstream::BackendStats& load = report.traffic(backend);
    if (backend.draining && load.open_requests + load.open_watches + load.open_tunnels == 0) {
      runtime_.cluster.health().note_idle(backend.address);
    }
  }
  report.drains = runtime_.cluster.health().drains();
  add_removed_backends(report);
}

admin::Report Reporter::describe() {
  const health::HealthMonitor& health = runtime_.cluster.health();
  admin::Report report{
      .now = tls::unix_now(),
      .started = started_,
      .pid = getpid(),
      .instance_id = admin::AdminServer::instance_id_for(runtime_.page_secret),
      .control_folder =
          runtime_.control.socket() != nullptr ? runtime_.control.socket()->folder() : "",
      .mode = to_string(runtime_.config.mode),
      .config_digest = runtime_.config.file_digest,
      .not_ready_reason = runtime_.not_ready_reason(),
      .failing_open = health.is_failing_open(),
      .backends = runtime_.cluster.describe_backends(),
      .recent_changes = health.recent_changes(),
      .drains = health.drains(),
      .connections_by_worker = runtime_.workers.limiter().by_worker(),
      .rules = runtime_.operator_state.rules(),
      .save_problem = runtime_.operator_state.save_problem(),
      .is_state_dir_full = runtime_.operator_state.is_disk_full(),
      .reload_problem = runtime_.reload_problem,
      .upgrade_problem = runtime_.upgrade_problem,
      .peers = runtime_.peering.describe(),
      .list_queue = admit::QueueStats::of(runtime_.workers.shared().admission.lists)};
  report.stats.counts = runtime_.counts;
  for (const files::HostPort& address : runtime_.config.listen)
    report.listen.push_back(address.to_string());
  add_certificates(report);
  return report;
}

void Reporter::add_certificates(admin::Report& report) {
  const cluster::CredentialStore& store = runtime_.cluster.credential_store();
  report.renewal = runtime_.renewer.standing();
  report.ca_problems = store.ca_problems();
  report.pki_refusal = store.refusal();
  if (store.current()->serving) report.tls_policy = store.current()->policy.describe();
  const cluster::PkiFolder& folder = *store.current()->folder;
  for (const tls::Validity& each : folder.validities) {
    report.certificates.push_back({each.name, each.soonest_end, each.is_near_end(report.now)});
  }
  for (const tls::Validity& each : folder.sni_validities) {
    report.certificates.push_back(
        {each.name, each.not_after, each.is_near_end(report.now, tls::kSniWarnBefore)});
  }
  if (const pods::Publisher* publisher = runtime_.pods_listing.publisher()) {
    report.pods = publisher->publication();
    if (const int64_t expiry = publisher->credentials_expiry(); expiry != 0) {
      report.certificates.push_back(
          {pods::kCredentialsName, expiry, tls::Window{0, expiry}.is_near_end(report.now)});
    }
  }
}

}  // namespace kubefront::supervisor
