#include <fmt/format.h>
#include <fmt/ranges.h>

#include "files/error.h"
#include "proxy/cluster/checks.h"

namespace kubefront::cluster {
namespace {

constexpr int64_t kDay = int64_t{24} * 60 * 60;
constexpr int64_t kNotice = 30 * kDay;

std::string renew_command(const config::Config& config) {
  return fmt::format("on a control-plane node, run `kubefront certs renew --pki {}",
                     config.pki.string());
}

void check_own_name(const config::Config& config, X509* certificate, Findings& findings) {
  if (!config.endpoint) return;
  const std::string& host = config.endpoint->host;
  const Notes notes(findings, tls::kServerCertificateFile);
  if (tls::names_host(certificate, host)) {
    notes.ok("endpoint_name", "names " + host);
  } else {
    notes.fail(
        "endpoint_name",
        fmt::format("does not name {}, only {}", host, fmt::join(tls::sans_of(certificate), ", ")),
        fmt::format("{} --san {}`", renew_command(config), host));
  }
}

}  // namespace

void check_dates(const Notes& notes, const tls::Window& window, const std::string& renewal) {
  const int64_t now = tls::unix_now();
  const std::string end = tls::format_time(window.not_after);
  if (now > window.not_after) {
    notes.fail("expiry", "the certificate expired at " + end, renewal);
  } else if (now < window.not_before) {
    notes.fail("expiry",
               "the certificate is not valid before " + tls::format_time(window.not_before),
               "correct the clock here, or where the certificate was issued");
  } else if (window.not_after - now < kNotice) {
    notes.warn("expiry", "the certificate expires soon, at " + end, renewal);
  } else {
    notes.ok("expiry", "the certificate is valid until " + end);
  }
}

std::shared_ptr<const tls::Pki> check_pki(const config::Config& config, Findings& findings) {
  if (config.pki.empty()) {
    Notes(findings, "pki")
        .warn("pki", "not set, so the proxy cannot verify the apiservers",
              "set `pki` to a folder that holds the cluster's ca.crt");
    return nullptr;
  }
  const bool terminates = config.mode == config::Mode::kTerminate;
  std::shared_ptr<const tls::Pki> pki;
  try {
    pki = std::make_shared<tls::Pki>(
        tls::load_pki(config.pki, terminates ? tls::PkiNeed::kEverything : tls::PkiNeed::kCaOnly));
  } catch (const Error& error) {
    Notes(findings, "pki")
        .fail(
            "pki", error.what(),
            terminates
                ? fmt::format(
                      "on a control-plane node, run `kubefront certs issue --endpoint {} --out {}`",
                      config.endpoint ? config.endpoint->to_string() : "HOST:PORT",
                      config.pki.string())
                : "copy /etc/kubernetes/pki/ca.crt to " + config.pki.string());
    return nullptr;
  }

  for (const tls::Validity& validity : tls::validities(*pki)) {
    check_dates(Notes(findings, validity.name + ".crt"), {validity.not_before, validity.not_after},
                validity.name.ends_with("ca")
                    ? "rotate the cluster's CA, and copy the new bundle here"
                    : renew_command(config) + "`");
  }
  if (pki->serving) check_own_name(config, pki->serving->chain.front().get(), findings);
  return pki;
}

}  // namespace kubefront::cluster
