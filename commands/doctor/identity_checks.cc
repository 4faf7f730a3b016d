#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "certs/pki_folder.h"
#include "commands/adopt/yaml_edit.h"
#include "commands/doctor/checks.h"
#include "files/error.h"
#include "files/strings.h"
#include "proxy/client/describe.h"
#include "tls/chain.h"
#include "tls/identity.h"
#include "tls/pem.h"

// Whether the apiservers and we agree on who a client is.
namespace kubefront::doctor {
namespace {

using Names = std::vector<std::string>;
using Certificates = std::vector<tls::CertificatePtr>;

constexpr const char* kExtraKey = "kubefront-doctor";

bool has(const Names& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

std::string front_proxy_name(const Setup& setup) {
  return tls::common_name_of(setup.pki->front_proxy->chain.front().get());
}

void check_user(const Setup& setup, const client::UserInfo& user, const Reporter& reporter) {
  const config::IdentityHeaders& ours = setup.config.identity_headers;
  if (user.name != kDoctorUser) {
    reporter.fail("front_proxy",
                  fmt::format("sees our clients as {}, not as themselves", files::quote(user.name)),
                  fmt::format("give kube-apiserver --requestheader-username-headers={}, and a "
                              "--requestheader-client-ca-file that is not its --client-ca-file",
                              ours.user));
  } else if (!has(user.groups, kDoctorUser)) {
    reporter.fail("front_proxy", "ignores the groups that we send",
                  fmt::format("give kube-apiserver --requestheader-group-headers={}, or change "
                              "identity_headers.group",
                              ours.group));
  } else if (!has(user.extra_keys, kExtraKey)) {
    reporter.warn(
        "front_proxy", "ignores the extras that we send, so its audit log lacks credential IDs",
        fmt::format("give kube-apiserver --requestheader-extra-headers-prefix={}, or change "
                    "identity_headers.extra_prefix",
                    ours.extra_prefix));
  } else {
    reporter.ok("front_proxy", "accepts our front-proxy certificate and sees the right user");
  }
}

bool kubeconfig_has_uid(const Setup& setup) {
  if (!setup.kubeconfig || !setup.kubeconfig->credentials.certificate) return false;
  const auto identity = tls::ClientVerifier(setup.pki->client_cas)
                            .verify(setup.kubeconfig->credentials.certificate->chain);
  return identity && !identity->uid.empty();
}

// Compares us with what the apiservers publish of their flags.
class RecordCheck {
 public:
  RecordCheck(const Setup& setup, const client::ConfigMap& record, const Reporter& reporter)
      : setup_(setup), record_(record), reporter_(reporter) {}

  // The record keeps every CA that an apiserver has ever had. So it shows only which of ours none
  // has had, and that matters where the apiservers' own answers left it open.
  void check_client_cas() const {
    const Certificates theirs = certificates("client-ca-file");
    for (const tls::CertificatePtr& ca : setup_.pki->client_cas) {
      const auto standing = setup_.cas ? setup_.cas->standing_of(ca) : trust::Standing::kListed;
      if (standing != trust::Standing::kListed || certs::is_among(theirs, ca) ||
          tls::window_of(ca.get()).not_after < tls::unix_now()) {
        continue;
      }
      reporter_.fail(
          "client_ca",
          fmt::format("we admit clients of {}, and the apiservers do not", trust::describe_ca(ca)),
          "remove it from ca.crt or client-ca.crt, or run `kubefront certs renew` with "
          "the apiservers' --client-ca-file as --client-ca");
    }
  }

  void check_our_certificate() const {
    const Certificates cas = certificates("requestheader-client-ca-file");
    const Names allowed = list("requestheader-allowed-names");
    const std::string name = front_proxy_name(setup_);
    if (!tls::find_chain(setup_.pki->front_proxy->chain, cas, tls::Usage::kClient)) {
      reporter_.fail("front_proxy",
                     "our front-proxy certificate is not from the cluster's front-proxy CA",
                     "run `kubefront certs issue` on a control-plane node of this cluster");
    } else if (!allowed.empty() && !has(allowed, name)) {
      reporter_.fail(
          "front_proxy",
          fmt::format("allows the front proxies {}, and we are {}", fmt::join(allowed, ", "), name),
          fmt::format("add {} to --requestheader-allowed-names on every apiserver", name));
    }
  }

  void check_headers() const {
    const config::IdentityHeaders& ours = setup_.config.identity_headers;
    bool match = check_header("requestheader-username-headers", "user", ours.user, "");
    match &= check_header("requestheader-group-headers", "group", ours.group, "");
    match &=
        check_header("requestheader-extra-headers-prefix", "extra_prefix", ours.extra_prefix, "*");
    if (!list("requestheader-uid-headers").empty()) {
      match &= check_header("requestheader-uid-headers", "uid", ours.uid, "");
    }
    if (match) reporter_.ok("identity_headers", "the identity headers match ours");
  }

 private:
  bool check_header(const std::string& flag, const std::string& key, const std::string& ours,
                    const std::string& wildcard) const {
    Names theirs = list(flag);
    for (std::string& name : theirs) name = files::lower_case(name);
    bool match = has(theirs, ours);
    if (!match) {
      reporter_.fail(
          "identity_headers",
          fmt::format("we send {}, and --{} is [{}]", ours, flag, fmt::join(theirs, ", ")),
          fmt::format("make identity_headers.{} and that flag agree", key));
    }
    for (const std::string& name : theirs) {
      if (is_stripped(name + wildcard)) continue;
      match = false;
      reporter_.fail(
          "identity_headers",
          fmt::format("the apiservers believe {}{}, which we let clients send", name, wildcard),
          fmt::format("add \"{}{}\" to identity_headers.strip", name, wildcard));
    }
    return match;
  }

  bool is_stripped(const std::string& name) const {
    const config::IdentityHeaders& ours = setup_.config.identity_headers;
    Names patterns = ours.strip;
    patterns.insert(patterns.end(),
                    {"x-remote-*", ours.user, ours.group, ours.uid, ours.extra_prefix + "*"});
    return std::ranges::any_of(patterns, [&](std::string_view pattern) {
      return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1))
                                    : name == pattern;
    });
  }

  std::string text(const std::string& key) const {
    const auto found = record_.data.find(key);
    return found == record_.data.end() ? "" : found->second;
  }

  Names list(const std::string& key) const {
    return adopt::yaml_values("list: " + text(key), {"list"});
  }

  Certificates certificates(const std::string& key) const {
    return text(key).empty() ? Certificates() : tls::parse_certificates(text(key), key);
  }

  const Setup& setup_;
  const client::ConfigMap& record_;
  const Reporter& reporter_;
};

}  // namespace

bool check_front_proxy(const Setup& setup, const files::HostPort& address,
                       const Reporter& reporter) {
  const config::IdentityHeaders& ours = setup.config.identity_headers;
  client::Request request = setup.with_identity(client::self_review_request(), kDoctorUser);
  request.headers.emplace(ours.extra_prefix + kExtraKey, "true");
  const client::Reply reply = client::send(setup.as_front_proxy(address), request);
  if (reply.status == 401) {
    reporter.fail("front_proxy",
                  "refuses our front-proxy certificate, so certificate users get 401",
                  fmt::format("kube-apiserver needs {} in --requestheader-allowed-names, {} in "
                              "--requestheader-username-headers, and our certificate's CA in "
                              "--requestheader-client-ca-file",
                              front_proxy_name(setup), ours.user));
    return false;
  }
  try {
    if (!reply.succeeded()) throw Error(client::describe_failure(reply));
    check_user(setup, client::parse_self_review(reply.body), reporter);
  } catch (const Error& error) {
    // Before Kubernetes 1.28 the review is forbidden, but the refusal names the user.
    if (reply.status == 403 && reply.body.find(kDoctorUser) != std::string::npos) {
      reporter.ok("front_proxy", "accepts our front-proxy certificate and sees the right user");
    } else {
      reporter.warn("front_proxy", fmt::format("does not say which user it sees: {}", error.what()),
                    "check with `kubectl auth can-i --list` through kubefront");
    }
  }
  return true;
}

// Few certificates have a UID, so this is a warning only if the one at hand does.
void check_uid(const Setup& setup, const files::HostPort& address, const Reporter& reporter) {
  const std::string& header = setup.config.identity_headers.uid;
  client::Request request = setup.with_identity(client::self_review_request(), kDoctorUser);
  request.headers.emplace(header, kDoctorUser);
  try {
    const client::Reply reply = client::send(setup.as_front_proxy(address), request);
    if (client::parse_self_review(reply.body).uid == kDoctorUser) return;
  } catch (const Error&) {
    return reporter.not_checked(
        "front_proxy",
        "whether it keeps a certificate's UID, since it does not say which user it sees",
        "allow SelfSubjectReview");
  }
  const std::string fix = "give kube-apiserver --requestheader-uid-headers=" + header;
  if (kubeconfig_has_uid(setup)) {
    reporter.warn("front_proxy", "drops the UID of client certificates, such as the kubeconfig's",
                  fix);
  } else {
    reporter.ok("front_proxy", "drops the UID of a client certificate; if yours have one, " + fix);
  }
}

void check_authentication_record(const Setup& setup, const client::Server& server,
                                 Findings& findings) {
  if (!setup.terminates() || !setup.has_front_proxy()) return;
  const client::ObjectName id{"kube-system", "extension-apiserver-authentication"};
  const Reporter reporter(findings, id.to_string());
  try {
    const std::optional<client::ConfigMap> record = client::read_config_map(server, id);
    if (!record) throw Error("it does not exist");
    const RecordCheck check(setup, *record, reporter);
    check.check_client_cas();
    check.check_our_certificate();
    check.check_headers();
  } catch (const Error& error) {
    reporter.fail("kubeconfig", error.what(),
                  "look at it with `kubectl -n kube-system get configmap " + id.name + " -o yaml`");
  }
}

}  // namespace kubefront::doctor
