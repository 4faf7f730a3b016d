#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <ctime>

#include "commands/doctor/checks.h"
#include "files/error.h"
#include "files/strings.h"
#include "proxy/client/describe.h"
#include "proxy/discovery/own_address.h"

namespace kubefront::doctor {
namespace {

// Beyond this, new tokens and certificates are refused as not yet valid.
constexpr int64_t kLargestSkewSeconds = 60;

constexpr const char* kRenewApiserver =
    "on that node, run `kubeadm certs renew apiserver` and restart kube-apiserver";

// From lines such as "[-]etcd failed: reason withheld".
std::vector<std::string> failed_checks(const std::string& body) {
  constexpr std::string_view kMark = "[-]";
  std::vector<std::string> names;
  for (const std::string& line : files::split_lines(body)) {
    if (line.starts_with(kMark))
      names.push_back(line.substr(kMark.size(), line.find(' ') - kMark.size()));
  }
  return names;
}

class BackendCheck {
 public:
  BackendCheck(const Setup& setup, Backend& backend)
      : setup_(setup), backend_(backend), reporter_(backend.findings, backend.label) {}

  void run() {
    server_.loop_guard = discovery::loop_guard_for(setup_.config.mode, true);
    const client::Reply first = client::send(server_, request_for("/version"));
    if (is_our_listener(first)) {
      reporter_.fail("own_address", fmt::format("is {}", discovery::kOwnAddressProblem),
                     discovery::kOwnAddressFix);
      if (first.failure != client::Failure::kConnect) return;
    }
    backend_.answers = first.answered();
    if (!first.answered()) {
      explain_failure(first);
      return;
    }
    reporter_.ok("tls", server_.cas
                            ? "reachable, with a certificate from the cluster's CA"
                            : "reachable; with no CA at hand, its certificate is not verified");
    check_clock(first);
    check_certificate(first.peer_chain.at(0).get());
    check_certificate_for_endpoint();

    // Anonymous access may be off, so go on with the least credential that works.
    if (setup_.has_front_proxy() && check_front_proxy(setup_, backend_.address, reporter_)) {
      server_ = setup_.as_front_proxy(backend_.address);
      as_front_proxy_ = true;
    } else if (first.status == 401 && setup_.kubeconfig) {
      server_ = setup_.as_administrator(backend_.address);
    }
    check_readiness();
    check_version();
    if (setup_.terminates() && setup_.pki) {
      const trust::Survey survey(setup_.config, setup_.pki, backend_.address);
      backend_.cas = survey.client_cas();
      backend_.tls = survey.tls_policy();
    }
    // Older ones read no UID from a certificate.
    if (as_front_proxy_ && setup_.terminates() && backend_.version &&
        backend_.version->minor >= 33) {
      check_uid(setup_, backend_.address, reporter_);
    }
  }

 private:
  // If an apiserver answers there, the configuration must be meant for another host.
  bool is_our_listener(const client::Reply& reply) const {
    if (!discovery::is_own_address(setup_.config.listen, backend_.address)) return false;
    if (reply.failure == client::Failure::kKubefront) return true;
    if (reply.peer_chain.empty())
      return reply.failure == client::Failure::kConnect || !setup_.terminates();
    return setup_.pki && setup_.pki->serving &&
           X509_cmp(reply.peer_chain.front().get(), setup_.pki->serving->chain.front().get()) == 0;
  }

  // With --tls-sni-cert-key, clients of that name may trust another CA alone.
  void check_certificate_for_endpoint() const {
    const std::optional<files::HostPort>& endpoint = setup_.config.endpoint;
    if (!setup_.terminates() || !setup_.pki || !endpoint || endpoint->is_ip() ||
        tls::find_sni_pair(*setup_.sni, endpoint->host) != nullptr) {
      return;
    }
    client::Server by_name = server_;
    by_name.name = endpoint->host;
    const client::Reply reply = client::send(by_name, request_for("/version"));
    if (reply.failure != client::Failure::kUntrusted) return;
    reporter_.fail("sni",
                   fmt::format("serves {} with a certificate from {}, and kubefront does not",
                               endpoint->host, tls::issuer_of(reply.peer_chain.at(0).get())),
                   fmt::format("copy the pair in its --tls-sni-cert-key to {0}.crt and {0}.key",
                               (setup_.config.pki / tls::kSniFolder / endpoint->host).string()));
  }

  client::Request request_for(const std::string& path) const {
    const client::Request request{
        .path = path, .timeout = setup_.config.timeouts.connect + setup_.config.health.timeout};
    return as_front_proxy_ ? setup_.with_identity(request, kDoctorUser) : request;
  }

  void explain_failure(const client::Reply& reply) const {
    switch (reply.failure) {
      case client::Failure::kUntrusted: explain_untrusted(reply); break;
      case client::Failure::kKubefront:
        reporter_.fail("own_address", reply.problem, "remove it from `backends`");
        break;
      case client::Failure::kWrongName:
        reporter_.fail(
            "name",
            fmt::format("{}, only {}", reply.problem,
                        fmt::join(tls::sans_of(reply.peer_chain.at(0).get()), ", ")),
            "set `backend_server_name` to a name that every apiserver's certificate has");
        break;
      case client::Failure::kHandshake:
      case client::Failure::kOfferRefused:
      case client::Failure::kExchange:
        reporter_.fail(
            "tls", "accepts connections, but " + reply.problem,
            "check that this is an apiserver's secure port; if so, restart kube-apiserver");
        break;
      default:
        reporter_.fail(
            "reachable", "cannot connect: " + reply.problem,
            fmt::format("on that node, run `crictl ps -a --name kube-apiserver`; check that "
                        "firewalls let this host reach port {}",
                        backend_.address.port));
    }
  }

  void explain_untrusted(const client::Reply& reply) const {
    const X509* leaf = reply.peer_chain.at(0).get();
    if (const tls::Window window = tls::window_of(leaf); !window.contains(tls::unix_now())) {
      check_dates(reporter_, window, kRenewApiserver);
      return;
    }
    reporter_.fail(
        "tls",
        fmt::format("its certificate, issued by {}, is not trusted: {}", tls::issuer_of(leaf),
                    reply.problem),
        "if it belongs to another cluster, remove it from `backends`. If the CA is being rotated, "
        "run `kubefront certs renew --ca-bundle FILE` with the old and the new one; passthrough "
        "mode needs only that file as its ca.crt");
  }

  void check_certificate(X509* leaf) const {
    check_dates(reporter_, tls::window_of(leaf), kRenewApiserver);
    if (setup_.terminates() || !setup_.config.endpoint) return;
    const std::string& host = setup_.config.endpoint->host;
    if (tls::names_host(leaf, host)) {
      reporter_.ok("endpoint_name", "its certificate names " + host);
      return;
    }
    reporter_.fail(
        "endpoint_name",
        fmt::format("its certificate does not name {}, as passthrough mode needs", host),
        fmt::format("use `mode: terminate`; or on that node add {} to apiServer.certSANs, move "
                    "/etc/kubernetes/pki/apiserver.crt and .key away, run `kubeadm init phase "
                    "certs apiserver --config FILE` and restart kube-apiserver",
                    host));
  }

  void check_clock(const client::Reply& reply) const {
    const auto date = reply.headers.find("date");
    std::tm parts{};
    if (date == reply.headers.end() ||
        strptime(date->second.c_str(), "%a, %d %b %Y %H:%M:%S GMT", &parts) == nullptr) {
      return reporter_.not_checked("clock", "its answer has no date",
                                   "check that it is an apiserver");
    }
    const int64_t skew = timegm(&parts) - tls::unix_now();
    if (std::abs(skew) <= kLargestSkewSeconds) {
      reporter_.ok("clock", "its clock agrees with ours");
      return;
    }
    reporter_.fail("clock",
                   fmt::format("its clock is {} {} ours",
                               files::format_duration(std::chrono::seconds(std::abs(skew))),
                               skew > 0 ? "ahead of" : "behind"),
                   "run `timedatectl set-ntp true` on both hosts");
  }

  void check_readiness() const {
    const std::string& path = setup_.config.health.path;
    client::Reply reply = client::send(server_, request_for(path));
    if (reply.status == 404) reply = client::send(server_, request_for("/healthz"));
    const std::vector<std::string> failed = failed_checks(reply.body);
    if (reply.succeeded()) {
      reporter_.ok("ready", "ready");
    } else if (reply.status == 401 || reply.status == 403) {
      reporter_.warn(
          "ready", fmt::format("alive, but answers {} with {}", path, reply.status),
          "pass --kubeconfig; the proxy itself needs anonymous access to that path, or a "
          "front-proxy certificate that works");
    } else {
      const bool blames_etcd = !failed.empty() && failed.front().starts_with("etcd");
      reporter_.fail("ready",
                     failed.empty()
                         ? "not ready: " + client::describe_failure(reply)
                         : fmt::format("not ready; failing: {}", fmt::join(failed, ", ")),
                     fmt::format("on that node, read `crictl logs $(crictl ps -alq --name {})`",
                                 blames_etcd ? "etcd" : "kube-apiserver"));
    }
  }

  void check_version() {
    const client::Reply reply = client::send(server_, request_for("/version"));
    if (reply.status == 401 || reply.status == 403) {
      return reporter_.not_checked("version", "it tells its version only to a user",
                                   "pass --kubeconfig");
    }
    try {
      if (!reply.succeeded()) throw Error(client::describe_failure(reply));
      backend_.version = client::parse_version(reply.body);
      reporter_.ok("version", "Kubernetes " + backend_.version->text);
    } catch (const Error& error) {
      reporter_.fail("version", fmt::format("gives no version: {}", error.what()),
                     "check its address and port in `backends`");
    }
  }

  const Setup& setup_;
  Backend& backend_;
  const Reporter reporter_;
  client::Server server_ = setup_.anonymously(backend_.address);
  bool as_front_proxy_ = false;
};

}  // namespace

void check_backend(const Setup& setup, Backend& backend) {
  BackendCheck(setup, backend).run();
}

}  // namespace kubefront::doctor
