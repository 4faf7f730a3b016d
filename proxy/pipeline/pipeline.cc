#include "proxy/pipeline/pipeline.h"

#include "proxy/pipeline/client_request.h"

namespace kubefront::pipeline {

Pipeline::Pipeline(upstream::Connector& connector, Shared& shared)
    : shared_(shared),
      traffic_(shared.callers, shared.token_names),
      access_log_(shared.token_names),
      authenticator_(shared.token_names),
      connection_share_(connector.loop()),
      cluster_(connector, stats_.refusals),
      retry_budget_(connector.config().limits, stats_.refusals),
      reviewer_(cluster_, shared.token_names),
      policies_{connector.config(), reviewer_, {connector.loop(), shared.list_queue}} {}

Pipeline::~Pipeline() = default;

void Pipeline::configure(cluster::CredentialsPtr credentials) {
  authenticator_.configure(cluster_.config().identity_headers, credentials->verifier);
  if (credentials_ && credentials_->verifier != credentials->verifier)
    visit_each(open_, [](ClientRequest& request) { request.end_if_distrusted(); });
  cluster_.use_tls(credentials->backend_tls);
  credentials_ = std::move(credentials);
}

void Pipeline::set_rules(rules::RuleSetPtr rules) {
  policies_.rules = std::move(rules);
  for (auto* list : {&open_, &open_unnamed_}) {
    visit_each(*list, [](ClientRequest& request) { request.reconsider(); });
  }
}

rules::Impact Pipeline::measure(const config::Match& match) const {
  rules::Impact impact;
  recent_requests_.measure(match, cluster_.loop().now(), impact);
  for (const auto* list : {&open_, &open_unnamed_}) {
    for (const ClientRequest& open : *list) {
      const request::RequestInfo& request = open.info();
      impact.add(match, rules::Who::of(*request.caller), request.head, request.kind, impact.open,
                 1);
    }
  }
  return impact;
}

Client Pipeline::make_client(request::ClientCredentials::ChainSource chain, std::string_view ip,
                             MemoryAccount& memory, Callback ask_to_reconnect) {
  return {{authenticator_, std::move(chain), ip, ask_to_reconnect},
          {policies_, memory, policy::ConnectionShare::Client(connection_share_)}};
}

std::unique_ptr<http::StreamHandler> Pipeline::open(Client& client, http::Stream& stream,
                                                    http::Head&& head, bool end) {
  if (head.authority().empty()) head.set_authority(cluster_.config().backend_server_name);
  audit_ids_.add_if_missing(head);
  auto request = std::make_unique<ClientRequest>(*this, client, stream, std::move(head), end);
  request->run_stages();
  return request;
}

void Pipeline::refuse(http::Stream& stream, const request::LocalReply& reply) {
  stats_.local.count_response(kube::Verb::kOther, reply.status, {});
  request::send_reply(stream, reply);
}

void Pipeline::note_certificate(Client& client, const request::Caller& caller) {
  const int64_t now = tls::unix_now();
  stats_.client_certificates.count(*caller.presented(), now);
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
  name_open_requests();
  flush_traffic();
  access_log_.flush(now);
  recent_requests_.expire(now);
  shared_.token_names.expire(now);
  shared_.certificates.expire(now);
}

// A pod may open its watches and then send nothing for minutes, so they take the spare turns.
void Pipeline::name_open_requests() {
  constexpr size_t kMaxPerSweep = 256;
  IntrusiveList<ClientRequest> visited;
  for (size_t i = 0; i < kMaxPerSweep && !open_unnamed_.empty(); ++i) {
    ClientRequest& next = open_unnamed_.front();
    if (!reviewer_.try_to_name(next.info())) break;
    open_unnamed_.pop_front();
    const bool is_named = next.info().caller->principal()->user != nullptr;
    (is_named ? open_ : visited).push_back(next);
    if (is_named) next.reconsider();
  }
  open_unnamed_.splice(open_unnamed_.end(), visited);
}

void Pipeline::add_open_requests(observe::CallerSnapshot& snapshot) const {
  for (const auto* list : {&open_, &open_unnamed_}) {
    for (const ClientRequest& request : *list) snapshot.add_open(request.info());
  }
}

observe::Stats Pipeline::stats() const {
  observe::Stats stats = stats_;
  for (const auto& host : cluster_.hosts()) stats.backends[host->label()] = host->stats();
  stats.retries = retry_budget_.retries();
  stats.watch_resumptions = watches_.stats.resumptions;
  stats.sharing = sharing_.stats();
  stats.token_reviews = reviewer_.results();
  stats.watches_ended = watches_.stats.abandoned;
  stats.refusals.merge(watches_.stats.oversized_events);
  return stats;
}

}  // namespace kubefront::pipeline
