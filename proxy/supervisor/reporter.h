#pragma once

#include "proxy/supervisor/caller_survey.h"
#include "proxy/supervisor/runtime.h"

namespace kubefront::supervisor {

// Gathers what the admin site shows, from the main thread's parts and from the workers.
class Reporter {
 public:
  explicit Reporter(Runtime& runtime);

  void make_report(const admin::ReportParts& parts, admin::AdminServer::Receive receive);

 private:
  admin::Report describe();
  void add_certificates(admin::Report& report);
  void add_stats(admin::Report& report, const observe::Stats& stats);

  Runtime& runtime_;
  CallerSurvey caller_survey_;
  const int64_t started_;
};

}  // namespace kubefront::supervisor
