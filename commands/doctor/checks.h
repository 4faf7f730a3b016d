#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "certs/expiry.h"
#include "commands/doctor/findings.h"
#include "proxy/client/api.h"
#include "proxy/client/http.h"
#include "proxy/config/config.h"
#include "proxy/trust/survey.h"
#include "tls/certificate.h"
#include "tls/sni.h"

// The parts of `doctor`.
namespace kubefront::doctor {

inline constexpr const char* kDoctorUser = "kubefront:doctor";

// What is being examined, and with which credentials.
struct Setup {
  config::Config config;  // `endpoint` is set if it is known from anywhere
  std::optional<client::Server> kubeconfig;
  std::shared_ptr<const tls::Pki> pki;  // null if there is none, or it is broken
  std::shared_ptr<const std::vector<tls::SniPair>> sni =
      std::make_shared<std::vector<tls::SniPair>>();

  std::optional<trust::CaVerdict> cas;  // once the backends have been asked

  bool terminates() const { return config.mode == config::Mode::kTerminate; }
  bool has_front_proxy() const { return pki && pki->front_proxy; }

  // Ways to reach one apiserver. Credentials go only to one that their own CA vouches for.
  client::Server anonymously(const files::HostPort& address) const;
  client::Server as_front_proxy(const files::HostPort& address) const;
  client::Server as_administrator(const files::HostPort& address) const;
  // Adds the identity headers of kDoctorUser, for use with as_front_proxy.
  client::Request with_identity(client::Request request, const std::string& group) const;
};

struct Backend {
  std::string label;
  files::HostPort address;  // the host is an IP address
  Findings findings;
  bool answers = false;
  std::optional<client::Version> version;
  std::optional<trust::CaVerdict> cas;
  std::optional<tls::Policy> tls;
};

// certificate_checks.cc
std::string renewal_of(const config::Config& config, const std::string& flags = {});
void check_dates(const Reporter& reporter, const tls::Window& window, const std::string& renewal,
                 int64_t warn_before = certs::kExpiryWarning.count());
// Fills in `pki` and `sni`.
void check_pki(Setup& setup, Findings& findings);

// backend_checks.cc
void check_backend(const Setup& setup, Backend& backend);

// identity_checks.cc. Returns whether the apiserver took our front-proxy certificate.
bool check_front_proxy(const Setup& setup, const files::HostPort& address,
                       const Reporter& reporter);
void check_uid(const Setup& setup, const files::HostPort& address, const Reporter& reporter);
void check_authentication_record(const Setup& setup, const client::Server& server,
                                 Findings& findings);

// trust_checks.cc. Both need terminate mode's whole set.
std::optional<trust::CaVerdict> check_client_cas(const Setup& setup,
                                                 const std::vector<Backend>& backends,
                                                 Findings& findings);
void check_tls_policy(const Setup& setup, const std::vector<Backend>& backends, Findings& findings);

// endpoint_checks.cc
void check_endpoint(const Setup& setup, bool has_clients, Findings& findings);
// Reports nothing unless the instance is `routed`.
void check_router(const Setup& setup, Findings& findings);

// etcd_checks.cc. `server` has an administrator's credentials.
void check_etcd_progress(const client::Server& server, Findings& findings);

// pods_checks.cc. Both report nothing unless pods use kubefront, or are meant to.
void check_pods_key(const Setup& setup, const files::HostPort& backend, Findings& findings);
// `server` has an administrator's credentials.
void check_service(const Setup& setup, const client::Server& server, Findings& findings);

// cluster_checks.cc. `backends` are those that answer.
void check_discovery(const Setup& setup, const std::vector<Backend>& backends, Findings& findings);
void check_versions(const std::vector<Backend>& backends, Findings& findings);
void check_one_cluster(const Setup& setup, const std::vector<Backend>& backends,
                       Findings& findings);
// `listed` is how many backends there are, with those that do not answer.
void check_all_are_listed(const Setup& setup, const std::vector<Backend>& backends, size_t listed,
                          Findings& findings);
void check_records(const Setup& setup, const std::vector<Backend>& backends, Findings& findings);

}  // namespace kubefront::doctor
