#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proxy/net/loop.h"
#include "proxy/process/succession.h"

namespace kubefront::server {

// What the old process tells the new one. Later releases must still read its text form.
struct HandoverNote {
  bool was_ready = false;
  std::vector<std::string> drained;  // addresses

  std::string to_text() const;
  static HandoverNote from_text(const std::string& text);
};

// The old process's side of a binary upgrade. A failure is logged, and changes nothing.
class Handover {
 public:
  Handover(net::Loop& loop, Callback on_succeeded);

  void begin(const std::vector<int>& listening_sockets, const HandoverNote& note);
  bool in_progress() const { return successor_.has_value(); }
  // Kills a successor that is not ready yet.
  void cancel();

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
