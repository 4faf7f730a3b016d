#pragma once

#include <nlohmann/json.hpp>

#include "commands/doctor/findings.h"
#include "proxy/config/config.h"

// Whether the kubefront of this host works, whatever answers at the endpoint.
namespace kubefront::doctor {

// What asking this host's process for its status has brought.
struct Process {
  enum class Reach : uint8_t { kAnswers, kAbsent, kSilent, kForbidden };

  Reach reach = Reach::kAbsent;
  std::string problem;
  nlohmann::json status;
};

// No other thread may run.
void check_files(const config::Config& config, Findings& findings);
// `may_be_elsewhere` if the operator has pointed at another host's.
void check_process(const config::Config& config, const Process& process, bool may_be_elsewhere,
                   Findings& findings);

}  // namespace kubefront::doctor
