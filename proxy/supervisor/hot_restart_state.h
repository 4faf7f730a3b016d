#pragma once

#include <string>
#include <vector>

#include "proxy/health/health_report.h"

namespace kubefront::supervisor {

// What the old process tells the new one. Later releases must still read its text form.
struct HotRestartState {
  bool was_ready = false;
  bool has_unsaved_changes = false;
  std::vector<std::string> drained;  // addresses
  std::string instance;              // its name among the instances that serve pods
  std::string page_secret;           // so that an open status page keeps its names
  std::string runtime_folder;        // see admin::ControlSocket
  health::HealthHistory history;     // only for show, so it is dropped if it cannot be read

  std::string to_text() const;
  static HotRestartState from_text(const std::string& text);
};

}  // namespace kubefront::supervisor
