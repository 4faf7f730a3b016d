#include "proxy/admin/metrics.h"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "proxy/base/exposition.h"
#include "proxy/base/log.h"
#include "version.h"

namespace kubefront::admin {
namespace {

using health::BackendState;

void write_process(Exposition& out, const Report& report) {
  out.gauge("build_info", "Always 1; the labels give the version and the mode.")
      .add(1, {{"version", kVersion}, {"mode", report.mode}});
  out.gauge("start_time_seconds", "When this process started.").add(report.started);
  out.gauge("ready", "Whether /readyz passes.").add(report.not_ready_reason.empty());
  out.gauge("failing_open", "Whether unready backends are in use because none is ready.")
      .add(report.failing_open);
  out.counter("log_lines_lost_total", "Log lines that could not be written.")
      .add(log::lost_lines());
  out.gauge("certificate_expiry_timestamp_seconds", "When each loaded certificate expires.");
  for (const CertificateReport& certificate : report.certificates) {
    out.add(certificate.not_after, {{"certificate", certificate.name}});
  }
  out.gauge("certificate_near_end",
            "Whether it has under 30 days, and under a quarter of its lifetime, left.");
  for (const CertificateReport& certificate : report.certificates) {
    out.add(certificate.is_near_end, {{"certificate", certificate.name}});
  }
  out.gauge("renewal_overdue", "Whether the certificates should have been renewed by now.")
      .add(report.renewal.is_overdue(report.now));
}

void write_changes(Exposition& out, const Report& report) {
  out.gauge("last_reload_failed", "Whether the last reload was refused.")
      .add(!report.reload_problem.empty());
  out.gauge("last_upgrade_failed", "Whether a new process has failed to replace this one.")
      .add(!report.upgrade_problem.empty());
  out.gauge("state_dir_full", "Whether the state_dir has no room for the next change.")
      .add(report.is_state_dir_full);
}

void write_peers(Exposition& out, const PeersReport& peers) {
  out.gauge("peers_linked", "Other instances with which this one has a link.").add(peers.linked);
  out.gauge("peers_missing", "Other instances that are expected, and have no link.")
      .add(peers.missing);
  out.gauge("peers_differing",
            "Other instances with another version, other backends or other rules in the file.")
      .add(peers.differing);
}

void write_trust(Exposition& out, const Report& report) {
  using Kind = trust::CaProblem::Kind;
  out.gauge("client_ca_mismatches",
            "Client CAs on which kubefront's set and the apiservers differ.");
  for (const auto& [kind, name] : {std::pair{Kind::kDropped, "dropped"},
                                   {Kind::kInDoubt, "in_doubt"},
                                   {Kind::kLacking, "lacking"}}) {
    out.add(std::ranges::count(report.ca_problems, kind, &trust::CaProblem::kind),
            {{"kind", name}});
  }
  out.gauge("certificates_refused", "Whether the pki folder holds a set that is not in use.")
      .add(!report.pki_refusal.empty());
}

void write_pods(Exposition& out, const pods::Publication& pods) {
  out.gauge("pods_listed", "Whether this instance's address is in the kubernetes Service.")
      .add(pods.listed);
  out.gauge("pods_addresses", "How many kubefront addresses are in the kubernetes Service.")
      .add(pods.addresses);
  out.gauge("pods_publishing_failed", "Whether this instance's last heartbeat met a problem.")
      .add(!pods.problem.empty());
}

void write_backend_health(Exposition& out, const Report& report) {
  out.gauge("backend_info", "Always 1; the labels give the configured name and the version.");
  for (const BackendReport& backend : report.backends) {
    out.add(1,
            {{"backend", backend.address}, {"name", backend.name}, {"version", backend.version}});
  }
  out.gauge("backend_state", "1 for the state that the backend is in, 0 for the others.");
  for (const BackendReport& backend : report.backends) {
    for (size_t i = 0; i < static_cast<size_t>(BackendState::kCount); ++i) {
      const auto state = static_cast<BackendState>(i);
      out.add(backend.state == state, {{"backend", backend.address}, {"state", to_string(state)}});
    }
  }
  out.gauge("backend_usable", "Whether the backend gets new requests.");
  for (const BackendReport& backend : report.backends) {
    out.add(backend.usable, {{"backend", backend.address}});
  }
  out.gauge("backend_refused_kinds", "The kinds of request that this backend alone fails.");
  for (const BackendReport& backend : report.backends) {
    out.add(backend.refuses.size(), {{"backend", backend.address}});
  }
  out.counter("backend_outages_total", "Times that the backend has stopped being ready.");
  for (const BackendReport& backend : report.backends) {
    out.add(backend.outages, {{"backend", backend.address}});
  }
  out.gauge("backend_certificate_expiry_timestamp_seconds",
            "When the apiserver's own certificate expires.");
  for (const BackendReport& backend : report.backends) {
    if (backend.certificate.not_after != 0)
      out.add(backend.certificate.not_after, {{"backend", backend.address}});
  }
  out.gauge("backend_draining", "Whether an operator has drained or removed the backend.");
  for (const BackendReport& backend : report.backends) {
    out.add(backend.draining || backend.removed, {{"backend", backend.address}});
  }
}

void write_backend_load(Exposition& out, const Report& report) {
  const auto add_per_backend = [&](auto BackendStats::*member) {
    for (const BackendReport& backend : report.backends) {
      out.add(report.traffic(backend).*member, {{"backend", backend.address}});
    }
  };
  out.gauge("open_requests", "Requests in progress, other than watches and tunnels.");
  add_per_backend(&BackendStats::open_requests);
  out.gauge("open_watches", "Watches in progress.");
  add_per_backend(&BackendStats::open_watches);
  out.gauge("open_tunnels", "Exec sessions and the like, and all connections in passthrough mode.");
  add_per_backend(&BackendStats::open_tunnels);
  out.counter("backend_connections_opened_total", "Connections opened for clients' traffic.");
  add_per_backend(&BackendStats::connections_opened);
}

// Replies of our own count under the backend "none".
template <class Visitor>
void for_each_verb(const Report& report, Visitor visit) {
  const auto visit_verbs = [&visit](std::string_view backend, const BackendStats& traffic) {
    for (size_t verb = 0; verb < traffic.verbs.size(); ++verb) {
      visit(backend, kube::to_string(static_cast<kube::Verb>(verb)), traffic.verbs[verb]);
    }
  };
  for (const BackendReport& backend : report.backends) {
    visit_verbs(backend.address, report.traffic(backend));
  }
  visit_verbs("none", report.stats.local);
}

void write_requests(Exposition& out, const Report& report) {
  out.counter("requests_total", "Responses, by backend, Kubernetes verb and status code.");
  for_each_verb(report, [&out](auto backend, auto verb, const upstream::VerbStats& counts) {
    for (size_t slot = 0; slot < upstream::kStatusSlots; ++slot) {
      if (counts.by_status[slot] == 0) continue;
      out.add(counts.by_status[slot],
              {{"backend", backend}, {"verb", verb}, {"code", upstream::status_label(slot)}});
    }
  });
  out.histogram("request_duration_seconds", "Time from a request to the head of its response.");
  for_each_verb(report, [&out](auto backend, auto verb, const upstream::VerbStats& counts) {
    const uint64_t total =
        std::accumulate(counts.by_latency.begin(), counts.by_latency.end(), uint64_t{0});
    if (total == 0) return;
    uint64_t within = 0;
    for (size_t bucket = 0; bucket < upstream::kLatencyBounds.size(); ++bucket) {
      within += counts.by_latency[bucket];
      const auto bound =
          fmt::format("{}", static_cast<double>(upstream::kLatencyBounds[bucket]) / 1e6);
      out.add(within, {{"backend", backend}, {"verb", verb}, {"le", bound}}, "_bucket");
    }
    out.add(total, {{"backend", backend}, {"verb", verb}, {"le", "+Inf"}}, "_bucket");
    const double seconds = static_cast<double>(counts.total_microseconds) / 1e6;
    out.add(seconds, {{"backend", backend}, {"verb", verb}}, "_sum");
    out.add(total, {{"backend", backend}, {"verb", verb}}, "_count");
  });
}

void write_counts(Exposition& out, const Counts& counts) {
  for (const Metric* metric : Metric::all()) {
    const auto& [name, status, help] = metric->names();
    name.ends_with("_total") ? out.counter(name, help) : out.gauge(name, help);
    if (metric->label().empty()) {
      out.add(counts.of(*metric));
      continue;
    }
    for (size_t i = 0; i < metric->label_values().size(); ++i) {
      out.add(counts.of(*metric, i), {{metric->label(), metric->label_values()[i]}});
    }
  }
}

void write_workers(Exposition& out, const Report& report) {
  out.gauge("worker_connections", "Client connections open on each worker.");
  for (size_t worker = 0; worker < report.connections_by_worker.size(); ++worker) {
    out.add(report.connections_by_worker[worker], {{"worker", std::to_string(worker)}});
  }
}

void write_credentials(Exposition& out, const Report& report) {
  out.gauge("known_tokens", "Tokens that are remembered as accepted or reviewed.")
      .add(report.known_tokens);

  const observe::CertificateStats& certificates = report.stats.client_certificates;
  out.histogram("client_certificate_expiration_seconds",
                "The time left on the certificate of each request, if a trusted CA signed it.");
  uint64_t within = 0;
  for (size_t bucket = 0; bucket < observe::kExpirationBounds.size(); ++bucket) {
    within += certificates.by_time_left[bucket];
    // As Go spells it, since Prometheus 2 compares labels as text.
    out.add(within,
            {{"le", fmt::format("{:g}", static_cast<double>(observe::kExpirationBounds[bucket]))}},
            "_bucket");
  }
  within += certificates.by_time_left.back();
  out.add(within, {{"le", "+Inf"}}, "_bucket");
  out.add(certificates.total_seconds_left, {}, "_sum");
  out.add(within, {}, "_count");
}

void write_rules(Exposition& out, const Report& report) {
  using Tally = admit::ActiveRule::Tally;
  const auto add_per_rule = [&](std::atomic<uint64_t> Tally::*count) {
    for (const RuleReport& each : report.rules) {
      const config::Rule& rule = each.active->rule();
      out.add((each.active->counts().*count).load(),
              {{"rule", rule.name}, {"count_only", rule.count_only ? "true" : "false"}});
    }
  };
  out.counter("rule_matched_total", "Requests that each rule has matched.");
  add_per_rule(&Tally::matched);
  out.counter("rule_delayed_total", "Requests that a throttle has held, and then let through.");
  add_per_rule(&Tally::delayed);
  out.counter("rule_refused_total", "Requests that each rule has refused or ended, or would have.");
  add_per_rule(&Tally::refused);

  out.gauge("state_unsaved", "Whether the rules and drains in force could not be saved.")
      .add(!report.save_problem.empty());
  out.gauge("list_queue_limit", "How many large lists are running, or may start now.")
      .add(report.list_queue.limit);
  out.gauge("list_queue_running", "Large lists that are running.").add(report.list_queue.running);
  out.gauge("list_queue_waiting", "Large lists that are waiting.").add(report.list_queue.waiting);
  out.counter("list_queue_delayed_total", "Lists that have waited, and then run.")
      .add(report.list_queue.delayed);
}

}  // namespace

std::string render_metrics(const Report& report) {
  Exposition out;
  write_process(out, report);
  write_changes(out, report);
  write_peers(out, report.peers);
  write_trust(out, report);
  write_pods(out, report.pods.value_or(pods::Publication()));
  write_backend_health(out, report);
  write_backend_load(out, report);
  write_requests(out, report);
  write_counts(out, report.stats.counts);
  write_workers(out, report);
  write_credentials(out, report);
  write_rules(out, report);
  return out.take();
}

}  // namespace kubefront::admin
