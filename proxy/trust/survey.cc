#include "proxy/trust/survey.h"

#include "proxy/kube/replies.h"
#include "tls/witness.h"

namespace kubefront::trust {
namespace {

using tls::Policy;

constexpr std::chrono::seconds kPatience{5};

Login login_of(const client::Reply& reply) {
  if (reply.failure == client::Failure::kUntrusted ||
      reply.failure == client::Failure::kWrongName || (reply.answered() && reply.status == 401)) {
    return Login::kRefused;
  }
  const auto retry_after = reply.headers.find("retry-after");
  const bool is_accepted =
      reply.answered() &&
      kube::follows_authentication(reply.status,
                                   retry_after != reply.headers.end() ? retry_after->second : "");
  return is_accepted ? Login::kAccepted : Login::kUnknown;
}

}  // namespace

// Anyone may read /version, and it needs no etcd.
Survey::Survey(const config::Config& config, std::shared_ptr<const tls::Pki> pki,
               const files::HostPort& apiserver, std::stop_token stop)
    : pki_(std::move(pki)),
      server_{.address = apiserver,
              .name = config.backend_server_name,
              .cas = {pki_, &pki_->cluster_cas},
              .loop_guard = tls::LoopGuard::kTerminating},
      request_{.path = "/version", .timeout = kPatience},
      user_header_(config.identity_headers.user),
      stop_(std::move(stop)) {}

client::Reply Survey::ask_as(const tls::KeyPair& certificate) const {
  client::Server server = server_;
  server.credentials.certificate = {pki_, &certificate};
  client::Request request = request_;
  if (&certificate == &*pki_->front_proxy) request.headers.emplace(user_header_, kube::kProbeUser);
  return client::send(server, request, stop_);
}

Login Survey::log_in() const {
  return login_of(ask_as(*pki_->front_proxy));
}

std::optional<CaVerdict> Survey::client_cas() const {
  // An apiserver that refuses every certificate, as with a wrong clock, says nothing of any CA.
  client::Reply control = ask_as(*pki_->front_proxy);
  if (login_of(control) != Login::kAccepted) return std::nullopt;
  CaEvidence evidence{std::move(control.client_ca_names)};
  for (const tls::CertificatePtr& ca : pki_->client_cas) {
    std::optional<bool>& logs_in = evidence.witnesses.emplace_back();
    const tls::KeyPair* witness = tls::witness_of(ca, pki_->witnesses);
    if (witness == nullptr) continue;
    client::Reply reply = ask_as(*witness);
    if (!reply.answered() || login_of(reply) == Login::kUnknown) return std::nullopt;
    logs_in = login_of(reply) == Login::kAccepted;
    // The apiserver may have reloaded its CAs meanwhile, and the longer list drops nothing.
    if (reply.client_ca_names.size() > evidence.listed.size())
      evidence.listed = std::move(reply.client_ca_names);
  }
  return judge_client_cas(*pki_, evidence);
}

std::optional<Policy> Survey::tls_policy() const {
  const std::optional<Policy> found = try_handshakes(server_, Policy::everything(), stop_);
  return found ? std::optional(policy_to_follow(*found)) : std::nullopt;
}

std::optional<Policy> try_handshakes(client::Server server, Policy candidates,
                                     const std::stop_token& stop) {
  Policy accepted;
  for (const Policy member : candidates.members()) {
    server.offer = member.offer_to_test();
    const client::Reply reply = client::send(server, {.timeout = kPatience}, stop);
    if (reply.answered()) {
      accepted = accepted | member;
    } else if (reply.failure != client::Failure::kOfferRefused) {
      return std::nullopt;
    }
  }
  return accepted;
}

// To be newer is not to be laxer. So we keep TLS 1.3 before a server that lacks it, and the
// post-quantum form of X25519 before one that has only the plain form.
Policy policy_to_follow(Policy found) {
  if ((found & Policy::tls13_suites()).empty() || (found & Policy::curves()).empty())
    return found | Policy::tls13_suites() | Policy::curves();
  return found.covers(Policy::x25519()) ? found | Policy::post_quantum_curve() : found;
}

Policy serving_policy(const config::Tls& keys, Policy apiservers) {
  const Policy allowed = keys.allowed();
  Policy policy = allowed & apiservers;
  for (const Policy needed : {Policy::tls13_suites(), Policy::curves()}) {
    if ((policy & needed).empty()) policy = policy | (allowed & needed);
  }
  return policy;
}

}  // namespace kubefront::trust
