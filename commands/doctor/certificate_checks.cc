#include <fmt/format.h>
#include <fmt/ranges.h>

#include "certs/expiry.h"
#include "commands/doctor/checks.h"
#include "files/error.h"

namespace kubefront::doctor {
namespace {

void check_own_name(const Setup& setup, Findings& findings) {
  const config::Config& config = setup.config;
  if (!config.endpoint || !setup.pki->serving) return;
  const std::string& host = config.endpoint->host;
  if (const tls::SniPair* chosen = tls::find_sni_pair(*setup.sni, host)) {
    return Reporter(findings, chosen->name + ".crt").ok("endpoint_name", "names " + host);
  }
  X509* certificate = setup.pki->serving->chain.front().get();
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

std::vector<tls::SniPair> check_sni(const config::Config& config, Findings& findings) {
  try {
    std::vector<tls::SniPair> pairs = tls::load_sni_pairs(config.pki);
    for (const tls::SniPair& each : pairs) {
      check_dates(Reporter(findings, each.name + ".crt"),
                  tls::window_of(each.pair.chain.front().get()), "replace it and its key",
                  tls::kSniWarnBefore);
    }
    return pairs;
  } catch (const Error& error) {
    Reporter(findings, "pki").fail("pki", error.what(), "mend it, or move it out of that folder");
    return {};
  }
}

std::string replacement_of(const config::Config& config) {
  if (config.mode != config::Mode::kTerminate)
    return "copy /etc/kubernetes/pki/ca.crt to " + config.pki.string();
  const std::string endpoint = config.endpoint ? config.endpoint->to_string() : "HOST:PORT";
  if (!config.renew_certificates) {
    return fmt::format(
        "on a control-plane node, run `kubefront certs issue --endpoint {} --out {}`", endpoint,
        config.pki.string());
  }
  return fmt::format(
      "on a control-plane node, run `kubefront init --endpoint {} --out join.yaml`, and then "
      "`kubefront join join.yaml` here",
      endpoint);
}

std::shared_ptr<const tls::Pki> check_set(const config::Config& config, Findings& findings) {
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
    Reporter(findings, "pki").fail("pki", error.what(), replacement_of(config));
    return nullptr;
  }

  for (const tls::Validity& validity : tls::validities(*pki)) {
    const Reporter reporter(findings, validity.name + ".crt");
    const int64_t now = tls::unix_now();
    if (const std::string old_ca = certs::describe_old_ca(validity, now); old_ca.empty()) {
      check_dates(reporter, validity.window(),
                  validity.name.ends_with("ca")
                      ? "rotate the cluster's CA, and copy the new bundle here"
                      : renewal_of(config));
    } else if (validity.is_near_end(now)) {
      reporter.warn("expiry", old_ca, certs::kFinishRotation);
    } else {
      reporter.ok("expiry", old_ca);
    }
  }
  return pki;
}

}  // namespace

std::string renewal_of(const config::Config& config, const std::string& flags) {
  if (config.renew_certificates) {
    return fmt::format(
        "on a control-plane node, run `kubefront init{} --out join.yaml`. kubefront then renews "
        "its set; if that has expired, run `kubefront join join.yaml` here",
        flags);
  }
  return fmt::format(
      "on a control-plane node, run `kubefront certs renew --pki DIR{}` on this folder or a copy; "
      "put a copy in place with `kubefront certs install --from DIR --pki {}`",
      flags, config.pki.string());
}

void check_dates(const Reporter& reporter, const tls::Window& window, const std::string& renewal,
                 int64_t warn_before) {
  const int64_t now = tls::unix_now();
  const std::string message = "the certificate " + certs::describe_dates(window, now);
  if (now > window.not_after) {
    reporter.fail("expiry", message, renewal);
  } else if (now < window.not_before) {
    reporter.fail("expiry", message, "correct the clock here, or where the certificate was issued");
  } else if (window.is_near_end(now, warn_before)) {
    reporter.warn("expiry", message, renewal);
  } else {
    reporter.ok("expiry", message);
  }
}

void check_pki(Setup& setup, Findings& findings) {
  setup.pki = check_set(setup.config, findings);
  if (!setup.pki || !setup.terminates()) return;
  setup.sni = std::make_shared<std::vector<tls::SniPair>>(check_sni(setup.config, findings));
  check_own_name(setup, findings);
}

}  // namespace kubefront::doctor
