#include <fmt/core.h>
#include <unistd.h>

#include "certs/expiry.h"
#include "certs/pki_folder.h"
#include "commands/cli/commands.h"
#include "commands/cli/config_options.h"
#include "commands/doctor/service_user.h"
#include "proxy/admin/state_file.h"
#include "proxy/client/kubeconfig.h"
#include "proxy/client/lookup.h"
#include "proxy/config/rule_checks.h"
#include "proxy/discovery/own_address.h"
#include "proxy/pods/requirements.h"
#include "tls/chain.h"
#include "tls/sni.h"
#include "tls/witness.h"

namespace kubefront::cli {
namespace {

namespace fs = std::filesystem;

class CertificateCheck {
 public:
  CertificateCheck(fs::path folder, tls::PkiNeed need)
      : folder_(std::move(folder)), pki_(tls::load_pki(folder_, need)) {
    if (need == tls::PkiNeed::kEverything) sni_ = tls::load_sni_pairs(folder_);
  }

  void dates() {
    const int64_t now = tls::unix_now();
    for (const tls::Validity& validity : tls::validities(pki_)) {
      const tls::Window window = validity.window();
      const std::string old_ca = certs::describe_old_ca(validity, now);
      const std::string fact =
          fmt::format("{}.crt {}", (folder_ / validity.name).string(),
                      old_ca.empty() ? certs::describe_dates(window, now) : old_ca);
      const std::string fix = !old_ca.empty() ? certs::kFinishRotation
                              : validity.name.ends_with("ca")
                                  ? "renew the CA, then run `kubefront certs renew`"
                                  : "repeat `kubefront init` and `join`, or run `kubefront certs "
                                    "renew` where the CA keys are";
      if (!window.contains(now)) {
        fail(fmt::format("{}; {}", fact, now < window.not_before ? "check the clock" : fix));
      } else if (validity.is_near_end(now)) {
        warn(fmt::format("{}; {}", fact, fix));
      } else {
        fmt::print("{}\n", fact);
      }
    }
  }

  void sni_dates() {
    const int64_t now = tls::unix_now();
    for (const tls::SniPair& each : sni_) {
      const tls::Window window = tls::window_of(each.pair.chain.front().get());
      const std::string fact = fmt::format("{}.crt {}", (folder_ / each.name).string(),
                                           certs::describe_dates(window, now));
      if (!window.contains(now)) {
        fail(fact + "; replace it");
      } else if (window.is_near_end(now, tls::kSniWarnBefore)) {
        warn(fact + "; replace it");
      } else {
        fmt::print("{}\n", fact);
      }
    }
  }

  void endpoint(const files::HostPort& address) {
    if (tls::find_sni_pair(sni_, address.host) != nullptr) return;
    if (!pki_.serving || tls::names_host(pki_.serving->chain.front().get(), address.host)) return;
    fail(fmt::format(
        "{0} does not name the endpoint {1}; run `kubefront init --san {1}` on a control-plane "
        "node, or with no signer `kubefront certs renew --pki {2} --san {1}`",
        (folder_ / tls::kServerCertificateFile).string(), address.host, folder_.string()));
  }

  void front_proxy_issuer() {
    const fs::path ca_file = folder_ / tls::kFrontProxyCaFile;
    const certs::Certificates cas = certs::read_optional_certificates(ca_file);
    if (!pki_.front_proxy || cas.empty()) return;
    if (tls::find_chain(pki_.front_proxy->chain, cas, tls::Usage::kClient)) return;
    fail(fmt::format("{} does not chain to {}; copy both from one `kubefront certs issue`",
                     tls::kFrontProxyCertificateFile, ca_file.string()));
  }

  void key_modes() const {
    for (const char* name : {tls::kServerKeyFile, tls::kFrontProxyKeyFile, tls::kWitnessFile}) {
      std::error_code error;
      const fs::perms mode = fs::status(folder_ / name, error).permissions();
      if (error || (mode & fs::perms::others_read) == fs::perms::none) continue;
      warn(fmt::format("every user may read {0}; run `chmod 600 {0}`", (folder_ / name).string()));
    }
  }

  void witnesses() const {
    if (!pki_.witness_problem.empty()) warn(pki_.witness_problem + "; run `kubefront certs renew`");
  }

  bool passed() const { return passed_; }

 private:
  void fail(const std::string& problem) {
    fmt::print(stderr, "kubefront: {}\n", problem);
    passed_ = false;
  }

  fs::path folder_;
  tls::Pki pki_;
  std::vector<tls::SniPair> sni_;
  bool passed_ = true;
};

bool rules_pass(const config::Config& config) {
  bool passed = true;
  for (const config::RuleFinding& finding : config::check_rules(config)) {
    finding.is_certain ? fmt::print(stderr, "kubefront: {}\n", finding.text) : warn(finding.text);
    passed = passed && !finding.is_certain;
  }
  return passed;
}

bool backends_pass(const config::Config& config) {
  bool passed = true;
  for (const files::HostPort& backend : config.backends) {
    // A name is looked up only if its port could clash.
    if (std::ranges::count(config.listen, backend.port, &files::HostPort::port) == 0) continue;
    if (std::ranges::none_of(client::look_up(backend.host).addresses, [&](const std::string& ip) {
          return discovery::is_own_address(config.listen, {ip, backend.port});
        })) {
      continue;
    }
    fmt::print(stderr, "kubefront: on this host, the backend {} is {}; {}\n", backend.to_string(),
               discovery::kOwnAddressProblem, discovery::kOwnAddressFix);
    passed = false;
  }
  return passed;
}

// Only warns: kubefront serves without these credentials, and a unit may check before it starts.
void check_pods_credentials(const config::Config& config, const config::Pods& pods) {
  try {
    const int64_t expiry = pods::expiry_of(
        client::load_for_apiservers(pods.kubeconfig, config.pki, config.backend_server_name)
            .credentials);
    if (expiry == 0) return;
    const int64_t now = tls::unix_now();
    const std::string fact =
        fmt::format("{} {}", pods.kubeconfig.string(), certs::describe_dates({0, expiry}, now));
    expiry - now < certs::kExpiryWarning.count() ? warn(fact + "; replace it")
                                                 : fmt::print("{}\n", fact);
  } catch (const Error& error) {
    warn(fmt::format("pods.kubeconfig: {}", error.what()));
  }
}

// `run` would not start with a damaged one.
void check_state_file(const fs::path& state_dir) {
  if (access((state_dir / admin::kStateFile).c_str(), R_OK) != 0 && errno == EACCES) {
    return warn(
        fmt::format("this user may not read {}; use sudo to check it too", state_dir.string()));
  }
  admin::load_state(state_dir);
}

bool files_pass(const config::Config& config) {
  const doctor::User user = doctor::service_user(config);
  if (user.uid == geteuid() || !doctor::can_act_as(user)) return true;
  const std::vector<doctor::FileProblem> problems = doctor::files_denied_to(user, config);
  for (const auto& [fact, fix] : problems) fmt::print(stderr, "kubefront: {}; {}\n", fact, fix);
  return problems.empty();
}

int check(const Arguments& arguments) {
  const bool is_told = arguments.has("--config") || arguments.has("--backend");
  const config::Config config = config::load(
      config_flags(is_told ? arguments : arguments.with("--config", doctor::kPackagesConfig)));
  auto endpoint = arguments.address("--endpoint");
  if (!endpoint) endpoint = config.endpoint;
  const bool terminates = config.mode == config::Mode::kTerminate;
  const bool has_sound_files = files_pass(config);
  const bool has_sound_rules = rules_pass(config);
  const bool has_sound_backends = backends_pass(config);
  if (!config.state_dir.empty()) check_state_file(config.state_dir);
  if (config.pods) check_pods_credentials(config, *config.pods);
  if (!config.pki.empty()) {
    CertificateCheck certificates(config.pki,
                                  terminates ? tls::PkiNeed::kEverything : tls::PkiNeed::kCaOnly);
    certificates.dates();
    certificates.sni_dates();
    if (endpoint) certificates.endpoint(*endpoint);
    certificates.front_proxy_issuer();
    certificates.key_modes();
    certificates.witnesses();
    if (!certificates.passed()) return kExitFailure;
  }
  if (!has_sound_files || !has_sound_rules || !has_sound_backends) return kExitFailure;
  fmt::print("ok: {} mode, {} backend{}\n", terminates ? "terminate" : "passthrough",
             config.backends.size(), config.backends.size() == 1 ? "" : "s");
  return kExitSuccess;
}

}  // namespace

Command check_command() {
  std::vector<Option> options = config_options();
  options.push_back({"--endpoint", "HOST:PORT", "The address that the certificate must name"});
  return {
      .name = "check",
      .summary = "Validate the configuration and the certificates",
      .description =
          "By default it reads /etc/kubefront/kubefront.yaml. It makes no connection;\n"
          "`kubefront doctor` does. Exits with 1 on a fault.",
      .examples = {"kubefront check", "kubefront check --config new.yaml"},
      .options = std::move(options),
      .run = check,
  };
}

}  // namespace kubefront::cli
