#include "certs/inspect.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "certs/ca_source.h"
#include "certs/expiry.h"
#include "certs/key_type.h"
#include "files/error.h"
#include "files/text_file.h"
#include "tls/chain.h"
#include "tls/pem.h"

namespace kubefront::certs {
namespace {

namespace fs = std::filesystem;

bool is_ca(const tls::CertificatePtr& certificate) {
  const bool self_issued = tls::names_issuer(certificate.get(), certificate.get());
  return tls::may_sign_certificates(certificate.get(), self_issued);
}

// In our folder and the installers', a file's name says which CA must have signed it.
std::optional<PemSource> expected_issuer_of(const fs::path& file) {
  const std::string name = file.filename();
  const CaSource cas = find_cas(file.has_parent_path() ? file.parent_path() : ".");
  if (name == tls::kServerCertificateFile || name == "apiserver.crt" ||
      name == "serving-kube-apiserver.crt") {
    return cas.cluster.certificate;
  }
  if (name == tls::kFrontProxyCertificateFile || name == "client-auth-proxy.crt") {
    return cas.front_proxy.certificate;
  }
  if (name.starts_with("client-") && cas.client) return cas.client->certificate;
  return std::nullopt;
}

// For any other file, a CA beside it counts only if the chain names it.
Certificates cas_beside(const fs::path& file, const Certificates& chain) {
  const fs::path folder = file.parent_path();
  try {
    if (const std::optional<PemSource> issuer = expected_issuer_of(file)) {
      return read_optional_certificates(issuer->origin);
    }
    Certificates named;
    for (const char* name :
         {tls::kCaFile, tls::kFrontProxyCaFile, tls::kClientCaFile, "etcd/ca.crt", "server-ca.crt",
          "request-header-ca.crt", "peer-ca.crt", "aggregator-ca.crt"}) {
      for (tls::CertificatePtr& ca : read_optional_certificates(folder / name)) {
        const auto names_it = [&](const auto& link) {
          return tls::names_issuer(link.get(), ca.get());
        };
        if (std::any_of(chain.begin(), chain.end(), names_it)) named.push_back(std::move(ca));
      }
    }
    return named;
  } catch (const Error&) {
    return {};  // the CA file's fault, reported when that is inspected
  }
}

// With no CA at hand, the certificates of one file must at least lead from one to the next.
bool is_one_chain(const Certificates& chain) {
  Certificates others = tls::share(chain);
  others.erase(others.begin());
  return others.empty() || tls::find_chain(chain, others, tls::Usage::kAny).has_value();
}

}  // namespace

bool Inspection::ok() const {
  return problems.empty() && std::all_of(certificates.begin(), certificates.end(),
                                         [](const auto& each) { return each.problems.empty(); });
}

void Inspector::add_folder(const fs::path& folder) {
  std::set<fs::path> files;
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, error)) {
    const fs::path extension = entry.path().extension();
    if (extension == ".crt" || extension == ".pem") files.insert(entry.path());
  }
  if (error)
    return add_problem(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  if (files.empty()) return add_problem(folder.string() + " holds no .crt or .pem file");
  for (const fs::path& file : files) add_file(file);

  const bool is_ours =
      (tls::is_present(folder / tls::kServerCertificateFile) ||
       tls::is_present(folder / tls::kServerKeyFile)) &&
      !tls::is_present(folder / "peer.crt");  // kubeadm's etcd folder has a server.crt too
  if (!is_ours || !result_.ok()) return;
  try {
    tls::load_pki(folder, tls::PkiNeed::kEverything);
  } catch (const Error& failure) {
    add_problem(failure.what());
  }
}

void Inspector::add_file(const fs::path& file) {
  try {
    read_file(file);
  } catch (const Error& error) {
    add_problem(error.what());
  }
}

void Inspector::read_file(const fs::path& file) {
  const std::string text = files::read_text(file);
  if (tls::holds_key(text) && !tls::holds_certificate(text)) return loose_keys_.push_back(file);
  Certificates certificates = tls::parse_certificates(text, file);
  const size_t first_report = reported_.size();
  const auto leaf = std::find_if_not(certificates.begin(), certificates.end(), is_ca);
  if (leaf == certificates.end() || file.filename().string().ends_with("ca.crt")) {
    add_bundle(file, certificates);
  } else {
    std::rotate(certificates.begin(), leaf, leaf + 1);
    const bool serves = tls::allows(certificates.front().get(), tls::Usage::kServer);
    add_leaf(file, certificates,
             expected_.cas.empty() ? cas_beside(file, certificates) : tls::share(expected_.cas),
             serves ? expected_.host : "");
  }
  const fs::path beside = fs::path(file).replace_extension(".key");
  if (!expected_.key_file.empty()) {
    match_key(expected_.key_file, first_report);
  } else if (tls::is_present(beside) || tls::holds_key(text)) {
    match_key(tls::is_present(beside) ? beside : file, first_report);
  }
}

void Inspector::add_served(const std::string& address, const std::string& host,
                           const Certificates& chain) {
  add_leaf(address, chain, expected_.cas, expected_.host.empty() ? host : expected_.host);
  if (!expected_.key_file.empty()) match_key(expected_.key_file, reported_.size() - 1);
}

void Inspector::add_bundle(const std::string& source, const Certificates& bundle) {
  // During a rotation the old CA may run out, as long as another lasts.
  const bool one_lasts = std::any_of(bundle.begin(), bundle.end(), [&](const auto& ca) {
    const tls::Window window = tls::window_of(ca.get());
    return window.contains(now_) && window.contains(now_ + expected_.remaining.count());
  });
  for (const tls::CertificatePtr& ca : bundle) {
    CertificateReport& report = add_report(source, ca.get());
    check_dates(report, report.window, one_lasts);
  }
}

void Inspector::add_leaf(const std::string& source, const Certificates& chain,
                         const Certificates& cas, const std::string& host) {
  X509* leaf = chain.front().get();
  CertificateReport& report = add_report(source, leaf);
  tls::Window window = report.window;
  if (const auto found = tls::find_chain(chain, cas, tls::Usage::kAny)) {
    report.chain_valid = true;
    window = found->window;
    for (size_t i = 1; i < found->path.size(); ++i) {
      report.chain.push_back(tls::subject_of(found->path[i]));
    }
  } else if (!cas.empty() || !is_one_chain(chain)) {
    report.chain_valid = false;
    report.problems.emplace_back(
        cas.empty() ? "the certificates that come with it did not sign it"
                    : "does not chain to the CA: another CA signed it, an intermediate is missing, "
                      "or it breaks a rule of the chain, as SHA-1 does");
  } else {
    for (const auto& link : chain) window = window.overlap(tls::window_of(link.get()));
  }
  check_dates(report, window, false);
  if (!host.empty() && !tls::names_host(leaf, host)) {
    report.problems.push_back(fmt::format("does not name {}, so clients that dial it fail", host));
  }
}

CertificateReport& Inspector::add_report(const std::string& source, X509* certificate) {
  reported_.push_back(tls::share(certificate));
  result_.certificates.push_back({.source = source,
                                  .subject = tls::subject_of(certificate),
                                  .issuer = tls::issuer_of(certificate),
                                  .sans = tls::sans_of(certificate),
                                  .key_type = key_type_of(certificate),
                                  .sha256 = tls::sha256_of(certificate),
                                  .is_ca = is_ca(reported_.back()),
                                  .window = tls::window_of(certificate)});
  return result_.certificates.back();
}

void Inspector::check_dates(CertificateReport& report, const tls::Window& window,
                            bool is_spare) const {
  const bool fails = !window.contains(now_) || !window.contains(now_ + expected_.remaining.count());
  if (!fails && window.contains(now_) && !window.is_near_end(now_)) return;
  const bool own_dates = now_ < window.not_before ? window.not_before == report.window.not_before
                                                  : window.not_after == report.window.not_after;
  (fails && !is_spare ? report.problems : report.warnings)
      .push_back((own_dates ? "" : "its issuer ") + describe_dates(window, now_));
}

// The key must belong to one of the reports from `first_report` on.
void Inspector::match_key(const fs::path& key_file, size_t first_report) {
  std::vector<tls::KeyPtr> keys;
  try {
    keys = tls::read_keys(key_file);
  } catch (const Error& error) {
    return add_problem(error.what());
  }
  bool matched = false;
  for (size_t i = first_report; i < reported_.size(); ++i) {
    const auto matches = [&](const auto& key) {
      return tls::matches_key(reported_[i].get(), key.get());
    };
    if (std::none_of(keys.begin(), keys.end(), matches)) continue;
    result_.certificates[i].key_matches = true;
    matched = true;
  }
  if (matched) return;
  if (reported_.size() - first_report != 1) {
    return add_problem(key_file.string() + " matches none of the certificates given");
  }
  result_.certificates.back().key_matches = false;
  result_.certificates.back().problems.push_back("does not match the key in " + key_file.string());
}

Inspection Inspector::finish() && {
  for (const fs::path& key_file : loose_keys_) match_key(key_file, 0);
  return std::move(result_);
}

}  // namespace kubefront::certs
