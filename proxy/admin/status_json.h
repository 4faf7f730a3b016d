#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proxy/admin/history.h"
#include "proxy/admin/report.h"

// The JSON bodies of the admin listener, but for those in callers_json.h.
namespace kubefront::admin {

enum class UserNames { kHidden, kShown };

std::string status_json(const Report& report, const History& history, UserNames user_names);
std::string history_json(const History& history, int64_t now);
// How a command that knows only the admin listener finds the control socket.
std::string control_json(const Report& report);
std::string error_json(std::string_view message);

}  // namespace kubefront::admin
