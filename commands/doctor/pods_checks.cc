#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands/adopt/bystanders.h"
#include "commands/adopt/reconciler_flag.h"
#include "commands/adopt/service_survey.h"
#include "commands/doctor/checks.h"
#include "commands/doctor/network_policy.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/pods/requirements.h"

// Whether pods can reach the API through kubefront, and how far their move has come.
namespace kubefront::doctor {
namespace {

using discovery::Addresses;

constexpr const char* kServiceSubject = "default/kubernetes";
constexpr const char* kRunMove = "run `kubefront adopt --kubeconfig FILE --pods`";

// Does what a heartbeat does, as a dry run.
void try_rights(client::Objects api, const files::HostPort& advertise) {
  api.write = client::Write::kDryRun;
  pods::update_claims(api, {{"doctor", {advertise, "dry-run"}}}, {});
  pods::read_slice(api, pods::apiservers_slice());
  try {
    pods::write_own_slice(api, pods::read_slice(api, pods::own_slice()), {advertise});
  } catch (const client::Conflict&) {
    // It comes after the check of our rights.
  }
}

void check_fit(const Setup& setup, const files::HostPort& advertise, const std::string& service_ip,
               Findings& findings) {
  if (const std::string problem = pods::family_problem(advertise, service_ip); !problem.empty()) {
    Reporter(findings, "pods.advertise").fail("pods_listed", problem, "change pods.advertise");
  }
  if (!setup.terminates() || !setup.pki || !setup.pki->serving) return;
  const Reporter reporter(findings, tls::kServerCertificateFile);
  const auto missing = pods::missing_names(setup.pki->serving->chain.front().get(), service_ip);
  if (missing.empty()) return reporter.ok("service_name", "names the Service's IP, " + service_ip);
  reporter.fail("service_name",
                fmt::format("does not name {}, which pods dial", fmt::join(missing, ", ")),
                renewal_of(setup.config, fmt::format(" --san {}", fmt::join(missing, ","))));
}

void check_instances(const Setup& setup, const adopt::ServiceSurvey& survey, Findings& findings) {
  const Addresses& listed = survey.instances.addresses;
  const std::optional<config::Pods>& own = setup.config.pods;
  if (own && !discovery::contains(listed, own->advertise)) {
    Reporter(findings, own->advertise.to_string())
        .warn("pods_listed", "is not listed in the kubernetes Service",
              "start or reload kubefront; `kubefront status` says what keeps it out");
  }
  for (const files::HostPort& address : listed) {
    const Reporter reporter(findings, address.to_string());
    if (const std::string problem = survey.instance_problem(address); problem.empty()) {
      reporter.ok("pods_listed", "is listed in the kubernetes Service, and serves pods");
    } else {
      reporter.fail("pods_listed", "is listed for pods, but " + problem,
                    "mend that instance, or stop it");
    }
  }
  if (!listed.empty() && pods::read_claims(survey.api).size() < 2) {
    Reporter(findings, kServiceSubject)
        .warn("pods_instances",
              "has a single kubefront: if that dies, nobody takes its address out, and pods fail",
              "run a second instance with `pods` set");
  }
}

void check_move(const adopt::ServiceSurvey& survey, Findings& findings) {
  const Reporter reporter(findings, kServiceSubject);
  const std::vector<adopt::Apiserver> publishing = survey.publishing();
  const bool is_recorded = survey.configured_reconciler == adopt::kNoReconciler;
  if (survey.instances.addresses.empty() && survey.published.addresses.empty()) {
    reporter.fail("pods_move", "has no address, so no pod reaches the API",
                  "start a kubefront with `pods` set, or go back with `kubefront adopt --restore`");
  } else if (!survey.leftovers().empty()) {
    reporter.fail("pods_move",
                  fmt::format("lists {}, which an apiserver left behind when it crashed",
                              discovery::joined(survey.leftovers())),
                  fmt::format("{} with --apply", kRunMove));
  } else if (is_recorded && !publishing.empty()) {
    reporter.warn("pods_move",
                  fmt::format("the move is half done, or an apiserver publishes itself again: {}",
                              adopt::titles_of(publishing)),
                  fmt::format("{}, which prints the command for each node", kRunMove));
  } else if (!publishing.empty() && publishing.size() == survey.apiservers.size()) {
    reporter.warn("pods_move", "lists the apiservers, so pods bypass kubefront in part or in whole",
                  fmt::format("when you are ready, {}", kRunMove));
  } else if (!is_recorded && survey.kubeadm_config) {
    reporter.warn("pods_move",
                  "apiservers have left it, but kubeadm-config does not say so: the next upgrade "
                  "or join brings them back",
                  fmt::format("{} with --apply, or finish going back", kRunMove));
  } else {
    reporter.ok("pods_move", "lists only kubefront");
  }
}

void check_apiserver_service(const adopt::ServiceSurvey& survey, Findings& findings) {
  const Reporter reporter(findings, "kube-system/kubefront-apiservers");
  if (!survey.selected.empty()) {
    return reporter.ok("apiserver_service", "lists " + discovery::joined(survey.selected));
  }
  reporter.warn("apiserver_service",
                "lists no apiserver, so after the move discovery and Prometheus find no new one",
                "run `kubectl apply -f examples/discovery`");
}

void check_bystanders(const adopt::ServiceSurvey& survey, Findings& findings) {
  const std::vector<adopt::Bystander> found = adopt::find_bystanders(survey.api);
  for (const auto& [subject, harm, fix] : found)
    Reporter(findings, subject).fail("bystander", harm, fix);
  if (found.empty()) {
    Reporter(findings, kServiceSubject)
        .ok("bystander",
            "no Cilium policy, ServiceMonitor or node takes it for the list of apiservers");
  }
}

void check_policies(const Setup& setup, const adopt::ServiceSurvey& survey, Findings& findings) {
  Addresses apiservers = survey.selected;
  for (const adopt::Apiserver& each : survey.apiservers) apiservers.push_back(each.address);
  discovery::add_new(apiservers, setup.config.backends);
  Addresses instances = survey.instances.addresses;
  if (setup.config.pods) discovery::add_new(instances, {setup.config.pods->advertise});
  std::vector<nlohmann::json> policies;
  survey.api.list({"/apis/networking.k8s.io/v1/networkpolicies", "the NetworkPolicies"},
                  [&](const nlohmann::json& policy) { policies.push_back(policy); });

  const std::vector<BlockingPolicy> found = find_blocking_policies(policies, apiservers, instances);
  if (found.empty()) {
    Reporter(findings, "NetworkPolicies")
        .ok("network_policy", "none allows the apiservers and not kubefront");
  }
  for (const BlockingPolicy& policy : found) {
    Reporter(findings, policy.name)
        .fail("network_policy",
              "lets its pods reach the apiservers, but not " + discovery::joined(policy.blocked),
              "add that address and port to its `egress`");
  }
}

}  // namespace

void check_pods_key(const Setup& setup, const files::HostPort& backend, Findings& findings) {
  const config::Config& config = setup.config;
  if (!config.pods) return;
  const Reporter reporter(findings, "pods.kubeconfig");
  try {
    client::Objects api{client::load_for_apiservers(config.pods->kubeconfig, config.pki,
                                                    config.backend_server_name)};
    api.server.address = backend;
    if (const int64_t expiry = pods::expiry_of(api.server.credentials); expiry != 0) {
      check_dates(reporter, {0, expiry}, "replace the file; kubefront reads it again by itself");
    }
    const std::string service_ip = pods::read_service_ip(api);
    check_fit(setup, config.pods->advertise, service_ip, findings);
    if (!pods::family_problem(config.pods->advertise, service_ip).empty()) return;
    try_rights(api, config.pods->advertise);
    reporter.ok("pods_credentials", "may list this instance");
  } catch (const Error& error) {
    reporter.fail("pods_credentials", error.what(),
                  "apply examples/pods/rbac.yaml, and make the kubeconfig as that file says");
  }
}

void check_service(const Setup& setup, const client::Server& server, Findings& findings) {
  try {
    const adopt::ServiceSurvey survey(server);
    // An apiserver may have been told not to list itself for reasons of the operator's own.
    if (!setup.config.pods && survey.instances.addresses.empty()) return;
    check_instances(setup, survey, findings);
    check_move(survey, findings);
    check_apiserver_service(survey, findings);
    check_policies(setup, survey, findings);
    check_bystanders(survey, findings);
  } catch (const Error& error) {
    const Reporter reporter(findings, kServiceSubject);
    const std::string fix = "pass an administrator's kubeconfig";
    setup.config.pods ? reporter.fail("pods_move", error.what(), fix)
                      : reporter.not_checked("pods_move", error.what(), fix);
  }
}

}  // namespace kubefront::doctor
