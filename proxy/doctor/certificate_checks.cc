#include <fmt/format.h>
#include <fmt/ranges.h>

#include "certs/expiry.h"
#include "files/error.h"
#include "proxy/doctor/checks.h"

namespace kubefront::doctor {
namespace {

std::string renewal_of(const config::Config& config, const std::string& flags = {}) {
  return fmt::format(
      "on a control-plane node, run `kubefront certs renew --pki DIR{}` on this folder or a copy; "
      "put a copy in place with `kubefront certs install --from DIR --pki {}`",
      flags, config.pki.string());
}

void check_own_name(const config::Config& config, X509* certificate, Findings& findings) {
  if (!config.endpoint) return;
  const std::string& host = config.endpoint->host;
  const Reporter reporter(findings, tls::kServerCertificateFile);
  if (tls::names_host(certificate, host)) {
    reporter.ok("endpoint_name", "names " + host);
  } else {
    reporter.fail(
        "endpoint_name",
        fmt::format("does not name {}, only {}", host, fmt::join(tls::sans_of(certificate), ", ")),
        renewal_of(config, " --san " + host));
  }
}

}  // namespace

void check_dates(const Reporter& reporter, const tls::Window& window, const std::string& renewal) {
  const int64_t now = tls::unix_now();
  const std::string message = "the certificate " + certs::describe_dates(window, now);
  if (now > window.not_after) {
    reporter.fail("expiry", message, renewal);
  } else if (now < window.not_before) {
    reporter.fail("expiry", message, "correct the clock here, or where the certificate was issued");
  } else if (window.not_after - now < certs::kExpiryWarning.count()) {
    reporter.warn("expiry", message, renewal);
  } else {
    reporter.ok("expiry", message);
  }
}

std::shared_ptr<const tls::Pki> check_pki(const config::Config& config, Findings& findings) {
  if (config.pki.empty()) {
    Reporter(findings, "pki")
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
    Reporter(findings, "pki")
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
    const Reporter reporter(findings, validity.name + ".crt");
    const int64_t now = tls::unix_now();
    if (const std::string old_ca = certs::describe_old_ca(validity, now); old_ca.empty()) {
      check_dates(reporter, {validity.not_before, validity.not_after},
                  validity.name.ends_with("ca")
                      ? "rotate the cluster's CA, and copy the new bundle here"
                      : renewal_of(config));
    } else if (validity.soonest_end - now < certs::kExpiryWarning.count()) {
      reporter.warn("expiry", old_ca, certs::kFinishRotation);
    } else {
      reporter.ok("expiry", old_ca);
    }
  }
  if (pki->serving) check_own_name(config, pki->serving->chain.front().get(), findings);
  return pki;
}

}  // namespace kubefront::doctor
