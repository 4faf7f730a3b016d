#include "proxy/pipeline/pipeline.h"

#include "proxy/pipeline/client_request.h"

namespace kubefront::pipeline {

Pipeline::Pipeline(upstream::Connector& connector)
    : connection_share_(connector.loop()),
      cluster_(connector, stats_.refusals),
      retry_budget_(connector.config().limits, stats_.refusals) {}

void Pipeline::configure(cluster::CredentialsPtr credentials) {
  authenticator_.configure(cluster_.config().identity_headers, credentials->verifier);
  if (credentials != credentials_) cluster_.use_tls(credentials->backend_tls);
  credentials_ = std::move(credentials);
}

Client Pipeline::make_client(request::ClientCredentials::ChainSource chain, std::string_view ip,
                             MemoryAccount& memory, Callback ask_to_reconnect) {
  return {{authenticator_, std::move(chain), ip, ask_to_reconnect},
          {memory, policy::ConnectionShare::Client(connection_share_)}};
}

std::unique_ptr<http::StreamHandler> Pipeline::open(Client& client, http::Stream& stream,
                                                    http::Head&& head, bool end) {
  if (head.authority().empty()) head.set_authority(cluster_.config().backend_server_name);
  auto request = std::make_unique<ClientRequest>(*this, client, stream, std::move(head), end);
  request->run_stages();
  return request;
}

void Pipeline::refuse(http::Stream& stream, const request::LocalReply& reply) {
  stats_.local.count_response(kube::Verb::kOther, reply.status, {});
  request::send_reply(stream, reply);
}

observe::Stats Pipeline::stats() const {
  observe::Stats stats = stats_;
  for (const auto& host : cluster_.hosts()) stats.backends[host->label()] = host->stats();
  stats.retries = retry_budget_.retries();
  stats.watch_resumptions = watch_stats_.resumptions;
  stats.watches_ended = watch_stats_.abandoned;
  stats.refusals.merge(watch_stats_.oversized_events);
  return stats;
}

}  // namespace kubefront::pipeline
