#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "certs/expiry.h"
#include "certs/inspect.h"

namespace kubefront::certs {
namespace {

using Json = nlohmann::ordered_json;

std::string chain_text(const CertificateReport& report) {
  if (!report.chain_valid) return "not checked; name the CA with --ca";
  if (!*report.chain_valid) return "not valid";
  if (report.chain.empty()) return "valid, trusted as it is";
  return fmt::format("valid, through {}", fmt::join(report.chain, " > "));
}

std::string report_text(const CertificateReport& report) {
  std::string text = report.source + "\n";
  const auto line = [&](std::string_view label, const std::string& value) {
    text += fmt::format("  {:<9}{}\n", label, value);
  };
  line("subject", report.subject + (report.is_ca ? " (a CA)" : ""));
  line("issuer", report.issuer);
  if (!report.sans.empty()) line("SANs", fmt::format("{}", fmt::join(report.sans, ", ")));
  line("dates", describe_dates(report.window, tls::unix_now()));
  std::string key = report.key_type;
  if (report.key_matches) key += *report.key_matches ? ", matches" : ", does not match";
  line("key", key);
  if (!report.is_ca) line("chain", chain_text(report));
  for (const std::string& warning : report.warnings) line("warning", warning);
  for (const std::string& problem : report.problems) line("PROBLEM", problem);
  return text;
}

Json verdict(const std::optional<bool>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace

std::string to_text(const Inspection& inspection) {
  std::vector<std::string> parts;
  parts.reserve(inspection.certificates.size() + inspection.problems.size());
  for (const CertificateReport& report : inspection.certificates) {
    parts.push_back(report_text(report));
  }
  for (const std::string& problem : inspection.problems) {
    parts.push_back("PROBLEM  " + problem + "\n");
  }
  return fmt::format("{}", fmt::join(parts, "\n"));
}

std::string to_json(const Inspection& inspection) {
  Json certificates = Json::array();
  for (const CertificateReport& report : inspection.certificates) {
    certificates.push_back({{"source", report.source},
                            {"subject", report.subject},
                            {"issuer", report.issuer},
                            {"sans", report.sans},
                            {"not_before", tls::format_time(report.window.not_before)},
                            {"not_after", tls::format_time(report.window.not_after)},
                            {"is_ca", report.is_ca},
                            {"key_type", report.key_type},
                            {"sha256", report.sha256},
                            {"key_matches", verdict(report.key_matches)},
                            {"chain_valid", verdict(report.chain_valid)},
                            {"chain", report.chain},
                            {"problems", report.problems},
                            {"warnings", report.warnings}});
  }
  const Json all = {
      {"ok", inspection.ok()}, {"certificates", certificates}, {"problems", inspection.problems}};
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace kubefront::certs
