#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "certs/pki_folder.h"
#include "tls/certificate.h"

namespace kubefront::certs {

struct CertificateReport {
  std::string source;
  std::string subject;
  std::string issuer;
  std::vector<std::string> sans;
  std::string key_type;
  std::string sha256;
  bool is_ca = false;
  tls::Window window;
  std::optional<bool> key_matches;  // empty when there was nothing to check against
  std::optional<bool> chain_valid;
  std::vector<std::string> chain;  // the subjects above this one, when the chain is valid
  std::vector<std::string> problems;
  std::vector<std::string> warnings;
};

struct Inspection {
  std::vector<CertificateReport> certificates;
  std::vector<std::string> problems;  // those of no one certificate, such as an unreadable file

  bool ok() const;
};

struct Expectations {
  Certificates cas;                // if empty, the CA files beside a certificate are tried
  std::filesystem::path key_file;  // if empty, the .key beside a certificate is tried
  std::string host;                // that serving certificates must name
  std::chrono::seconds remaining{0};
};

// Collects findings; nothing here throws for a bad file.
class Inspector {
 public:
  explicit Inspector(Expectations expectations) : expected_(std::move(expectations)) {}

  void add_folder(const std::filesystem::path& folder);
  void add_file(const std::filesystem::path& file);
  void add_served(const std::string& address, const std::string& host, const Certificates& chain);
  void add_problem(std::string problem) { result_.problems.push_back(std::move(problem)); }

  // Key files among the inputs are matched against all the certificates here.
  Inspection finish() &&;

 private:
  void read_file(const std::filesystem::path& file);
  void add_bundle(const std::string& source, const Certificates& bundle);
  void add_leaf(const std::string& source, const Certificates& chain, const Certificates& cas,
                const std::string& host);
  CertificateReport& add_report(const std::string& source, X509* certificate);
  void check_dates(CertificateReport& report, const tls::Window& window, bool is_spare) const;
  void match_key(const std::filesystem::path& key_file, size_t first_report);

  Expectations expected_;
  int64_t now_ = tls::unix_now();
  Inspection result_;
  Certificates reported_;  // one for each report
  std::vector<std::filesystem::path> loose_keys_;
};

std::string to_text(const Inspection& inspection);
std::string to_json(const Inspection& inspection);

}  // namespace kubefront::certs
