#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/net/loop.h"
#include "proxy/process/succession.h"

namespace kubefront::server {

// The old process's side of a binary upgrade. A failure is logged, and changes nothing.
class Handover {
 public:
  Handover(net::Loop& loop, Callback on_succeeded);

  void begin(const std::vector<int>& listening_sockets, const std::vector<std::string>& drained);
  bool in_progress() const { return successor_.has_value(); }
  // Kills a successor that is not ready yet.
  void cancel();

  // The new process's side: the addresses that the operator had drained.
  static std::vector<std::string> drained_from(const process::Inheritance& inheritance);

 private:
  void on_verdict();
  void on_timeout();
  void fail(const std::string& cause);

  net::Loop& loop_;
  Callback on_succeeded_;
  std::optional<process::Successor> successor_;
  std::optional<net::Readiness> verdict_;
  net::Timer deadline_;
};

}  // namespace kubefront::server
