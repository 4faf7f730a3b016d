#include "commands/doctor/findings.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "proxy/client/describe.h"

namespace kubefront::doctor {
namespace {

const char* name_of(Verdict verdict) {
  if (verdict == Verdict::kOk) return "ok";
  if (verdict == Verdict::kNotChecked) return "skipped";
  return verdict == Verdict::kWarning ? "warning" : "error";
}

std::string counted(const Findings& findings, Verdict verdict) {
  const auto count = std::ranges::count(findings, verdict, &Finding::verdict);
  return fmt::format("{} {}{}", count, name_of(verdict), count == 1 ? "" : "s");
}

}  // namespace

// Messages quote what servers say, so they pass through one_line.
void Reporter::ok(std::string check, const std::string& message) const {
  findings_.push_back({Verdict::kOk, std::move(check), subject_, client::one_line(message), {}});
}

void Reporter::not_checked(std::string check, const std::string& reason, std::string fix) const {
  findings_.push_back({Verdict::kNotChecked, std::move(check), subject_,
                       client::one_line("not checked: " + reason), std::move(fix)});
}

void Reporter::warn(std::string check, const std::string& message, std::string fix) const {
  findings_.push_back(
      {Verdict::kWarning, std::move(check), subject_, client::one_line(message), std::move(fix)});
}

void Reporter::fail(std::string check, const std::string& message, std::string fix) const {
  findings_.push_back(
      {Verdict::kError, std::move(check), subject_, client::one_line(message), std::move(fix)});
}

bool is_healthy(const Findings& findings) {
  return std::ranges::count(findings, Verdict::kError, &Finding::verdict) == 0;
}

std::string to_text(const Findings& findings) {
  std::string text;
  for (const Finding& finding : findings) {
    text +=
        fmt::format("{:<8} {}: {}\n", name_of(finding.verdict), finding.subject, finding.message);
    if (!finding.fix.empty())
      text += fmt::format("{:<8} fix: {}\n", "", client::one_line(finding.fix));
  }
  const auto skipped = std::ranges::count(findings, Verdict::kNotChecked, &Finding::verdict);
  return text + fmt::format("\n{}: {}, {}{}\n", is_healthy(findings) ? "Healthy" : "Not healthy",
                            counted(findings, Verdict::kError),
                            counted(findings, Verdict::kWarning),
                            skipped > 0 ? fmt::format(", {} not checked", skipped) : "");
}

std::string to_json(const Findings& findings) {
  using nlohmann::json;
  json report{{"healthy", is_healthy(findings)}, {"findings", json::array()}};
  for (const Finding& finding : findings) {
    report["findings"].push_back({{"status", name_of(finding.verdict)},
                                  {"check", finding.check},
                                  {"subject", finding.subject},
                                  {"message", finding.message},
                                  {"fix", finding.fix}});
  }
  return report.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
}

}  // namespace kubefront::doctor
