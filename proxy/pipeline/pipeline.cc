#include "proxy/pipeline/pipeline.h"

#include "proxy/pipeline/client_request.h"

namespace kubefront::pipeline {

Pipeline::Pipeline(upstream::Connector& connector, Shared& shared)
    : shared_(shared),
      traffic_(shared.callers, shared.admission.tokens),
      access_log_(connector.config(), shared.admission.tokens),
      authenticator_(shared.admission.tokens),
      cluster_(connector, shared.routing),
      policies_(cluster_, shared.admission),
      open_(connector.loop()) {}

void Pipeline::configure(route::KeyringPtr keyring) {
  authenticator_.configure(cluster_.config().identity_headers, keyring->verifier);
  if (keyring_ && keyring_->verifier != keyring->verifier)
    open_.visit_each([](ClientRequest& request) { request.end_if_distrusted(); });
  cluster_.use_tls(keyring->backend_tls);
  keyring_ = std::move(keyring);
}

void Pipeline::set_rules(admit::RuleSetPtr rules, std::function<void()> done) {
  policies_.rules = std::move(rules);
  open_.reconsider_all(std::move(done));
}

admit::Impact Pipeline::measure(const config::Match& match) {
  admit::Impact impact;
  recent_requests_.measure(match, cluster_.loop().now(), impact);
  open_.visit_each([&](const ClientRequest& open) {
    const request::RequestInfo& request = open.info();
    impact.add(match, admit::Who(*request.caller), request.head, request.kind, impact.open, 1);
  });
  return impact;
}

Client Pipeline::make_client(request::ClientCredentials::ChainSource chain, std::string_view ip,
                             MemoryAccount& memory, Callback ask_to_reconnect) {
  return {{authenticator_, std::move(chain), ip, ask_to_reconnect}, {policies_, memory}};
}

std::unique_ptr<http::StreamHandler> Pipeline::open(Client& client, http::Stream& stream,
                                                    http::Head&& head, bool end) {
  if (head.authority().empty()) head.set_authority(cluster_.config().backend_server_name);
  audit_ids_.add_if_missing(head);
  auto request = std::make_unique<ClientRequest>(*this, client, stream, std::move(head), end);
  request->start();
  return request;
}

void Pipeline::refuse(http::Stream& stream, const request::LocalReply& reply) {
  stats_.local.count_response(kube::Verb::kOther, reply.status, {});
  request::send_reply(stream, reply);
}

void Pipeline::note_certificate(Client& client, const request::Caller& caller) {
  const int64_t now = tls::unix_now();
  stats_.client_certificates.count(*caller.presented(), now);
  if (const auto reason = caller.presented()->rejection_at(now)) {
    counts().add(observe::kRejectedCertificates, *reason);
  }
  if (std::exchange(client.noted_certificate, caller.certificate()) == caller.certificate() &&
      now - client.certificate_noted_at < observe::ClientCertificates::kInterval) {
    return;
  }
  client.certificate_noted_at = now;
  shared_.certificates.note(*caller.presented(), caller.ip(), now);
}

void Pipeline::sweep() {
  const TimePoint now = cluster_.loop().now();
  sharing_.sweep();
  cluster_.sweep();
  open_.follow_tokens();
  flush_traffic();
  access_log_.flush(now);
  recent_requests_.expire(now);
  shared_.admission.tokens.expire(now);
  shared_.certificates.expire(now);
}

void Pipeline::add_open_requests(observe::CallerSnapshot& snapshot) {
  open_.visit_each([&](const ClientRequest& request) { snapshot.add_open(request.info()); });
}

observe::Stats Pipeline::stats() const {
  observe::Stats stats = stats_;
  for (const auto& host : cluster_.hosts()) stats.backends[host->label()] = host->stats();
  stats.counts = cluster_.counts();
  return stats;
}

}  // namespace kubefront::pipeline
