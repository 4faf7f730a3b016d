#pragma once

#include "proxy/request/request_info.h"

namespace kubefront::observe {

// Amounts, over some time or at one moment.
struct Traffic {
  void add(const Traffic& more);

  uint64_t requests = 0;  // counted on arrival, so that a flood shows while nothing is answered
  uint64_t errors = 0;    // statuses from 400 up
  uint64_t bytes = 0;     // of bodies, both ways
  Duration apiserver_time{};
  uint32_t open_requests = 0;
  uint32_t open_watches = 0;
};

// Who causes traffic, and of what kind. The client chooses most of this, so it is cut short.
struct Source {
  static Source of(const request::RequestInfo& request);

  request::PrincipalPtr principal;
  std::string address;
  std::string agent;
  std::string resource;
  kube::Verb verb;
};

}  // namespace kubefront::observe
