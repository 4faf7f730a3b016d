#pragma once

#include "proxy/cluster/credentials.h"
#include "proxy/exchange/retry_budget.h"
#include "proxy/observe/stats.h"
#include "proxy/policy/admission.h"
#include "proxy/watch/resumable_watch.h"

namespace kubefront::pipeline {

// What the stages remember of one client connection.
struct Client {
  request::ClientCredentials credentials;
  policy::ClientQuota quota;
  cluster::Affinity affinity;
};

// What the stages remember on one worker, for one cluster.
class Pipeline {
 public:
  // The connector's configuration holds this worker's share of each limit.
  explicit Pipeline(upstream::Connector& connector);

  // Call at the start, and after each change to the configuration or the credentials.
  void configure(cluster::CredentialsPtr credentials);

  Client make_client(request::ClientCredentials::ChainSource chain, std::string_view ip,
                     MemoryAccount& memory, Callback ask_to_reconnect);
  // Starts a request. The result hears the client's stream.
  std::unique_ptr<http::StreamHandler> open(Client& client, http::Stream& stream, http::Head&& head,
                                            bool end);
  // Answers input that never became a request.
  void refuse(http::Stream& stream, const request::LocalReply& reply);

  observe::Stats stats() const;
  void decay_stats() { stats_.users.decay(); }
  config::Refusals& refusals() { return stats_.refusals; }
  exchange::RetryBudget& retry_budget() { return retry_budget_; }
  const cluster::Credentials& credentials() const { return *credentials_; }
  policy::ConnectionShare& connection_share() { return connection_share_; }
  cluster::ClusterView& cluster() { return cluster_; }

 private:
  friend class ClientRequest;

  observe::Stats stats_;
  cluster::CredentialsPtr credentials_;
  request::Authenticator authenticator_;
  policy::ConnectionShare connection_share_;
  cluster::ClusterView cluster_;
  exchange::RetryBudget retry_budget_;
  watch::Stats watch_stats_;
};

}  // namespace kubefront::pipeline
