#pragma once

#include <random>

#include "proxy/http/head.h"

namespace kubefront::request {

// The apiserver makes an audit ID up for a request that has none, but tells it only in its answer.
// With one of ours, a request that got no answer can still be looked up in the audit log.
class AuditIds {
 public:
  AuditIds();

  void add_if_missing(http::Head& request);

 private:
  std::mt19937_64 random_;
};

}  // namespace kubefront::request
