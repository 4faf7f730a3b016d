#pragma once

#include "proxy/pods/service.h"

namespace kubefront::adopt {

using discovery::Addresses;

// An apiserver, as its mirror pod or its listing shows it.
struct Apiserver {
  std::string title() const;

  files::HostPort address;
  std::string node;        // empty if it has no pod
  bool publishes = true;   // it lists itself whenever it runs
  bool is_running = true;  // without a pod: it answers us
};

// Who is in the `kubernetes` Service, and why. `adopt --pods` and `doctor` both judge by this.
struct ServiceSurvey {
  // `server` has an administrator's credentials. Throws Error.
  explicit ServiceSurvey(const client::Server& server);

  // Those that would still list themselves.
  std::vector<Apiserver> publishing() const;
  // Listed as apiservers, while none runs that would take them out.
  Addresses leftovers() const;
  // Empty if pods can use the instance at `address`; otherwise the cause and the fix.
  std::string instance_problem(const files::HostPort& address) const;
  bool answers(const files::HostPort& address) const;

  client::Objects api;
  std::string cluster_id;
  std::string service_ip;
  std::optional<client::ConfigMap> kubeadm_config;
  std::string configured_reconciler;
  std::string dns_domain;
  pods::Slice instances;
  pods::Slice published;  // by the apiservers
  Addresses selected;     // by the headless Service
  std::vector<Apiserver> apiservers;
};

std::string titles_of(const std::vector<Apiserver>& apiservers);

}  // namespace kubefront::adopt
