#pragma once

#include "proxy/cluster/credentials.h"
#include "proxy/exchange/retry_budget.h"
#include "proxy/naming/token_reviewer.h"
#include "proxy/observe/request_record.h"
#include "proxy/observe/stats.h"
#include "proxy/policy/admission.h"
#include "proxy/request/audit_id.h"
#include "proxy/rules/recent_requests.h"
#include "proxy/watch/watch_sharing.h"

namespace kubefront::pipeline {

class ClientRequest;

// What all workers' pipelines have in common. Each member locks itself.
struct Shared {
  request::TokenNames token_names;
  observe::CallerTable callers;
  observe::ClientCertificates certificates;
  lists::ListQueue list_queue;
};

// What the stages remember of one client connection.
struct Client {
  request::ClientCredentials credentials;
  policy::ClientQuota quota;
  cluster::Affinity affinity;
  int64_t certificate_noted_at = 0;  // Unix seconds
  request::Certificate noted_certificate = request::Certificate::kNone;
};

// What the stages remember on one worker, for one cluster.
class Pipeline {
 public:
  // The connector's configuration holds this worker's share of each limit.
  Pipeline(upstream::Connector& connector, Shared& shared);
  ~Pipeline();

  // Call at the start, and after each change to the configuration or the credentials.
  void configure(cluster::CredentialsPtr credentials);

  // Also applies them to the requests that are open. Null for none.
  void set_rules(rules::RuleSetPtr rules);
  const rules::RuleSetPtr& rules() const { return policies_.rules; }
  rules::Impact measure(const config::Match& match) const;

  Client make_client(request::ClientCredentials::ChainSource chain, std::string_view ip,
                     MemoryAccount& memory, Callback ask_to_reconnect);
  // Starts a request. The result hears the client's stream.
  std::unique_ptr<http::StreamHandler> open(Client& client, http::Stream& stream, http::Head&& head,
                                            bool end);
  // Answers input that never became a request.
  void refuse(http::Stream& stream, const request::LocalReply& reply);

  // Call a few times a second.
  void sweep();
  // Brings the shared table of callers up to date.
  void flush_traffic() { traffic_.flush(cluster_.loop().now()); }
  void add_open_requests(observe::CallerSnapshot& snapshot) const;

  observe::Stats stats() const;
  void count_failed_connection() { ++stats_.connections_failed; }
  config::Refusals& refusals() { return stats_.refusals; }
  exchange::RetryBudget& retry_budget() { return retry_budget_; }
  const cluster::Credentials& credentials() const { return *credentials_; }
  policy::ConnectionShare& connection_share() { return connection_share_; }
  cluster::ClusterView& cluster() { return cluster_; }

 private:
  friend class ClientRequest;

  void note_certificate(Client& client, const request::Caller& caller);
  void name_open_requests();

  Shared& shared_;
  observe::Stats stats_;
  observe::TrafficBuffer traffic_;
  observe::AccessLog access_log_;
  request::AuditIds audit_ids_;
  cluster::CredentialsPtr credentials_;
  request::Authenticator authenticator_;
  policy::ConnectionShare connection_share_;
  cluster::ClusterView cluster_;
  exchange::RetryBudget retry_budget_;
  watch::WorkerState watches_;
  watch::WatchSharing sharing_{cluster_};
  naming::TokenReviewer reviewer_;
  policy::Policies policies_;
  rules::RecentRequests recent_requests_;  // only if a command can ask about them
  // Each open request is in one of these. Those in the second have a token to be reviewed.
  IntrusiveList<ClientRequest> open_;
  IntrusiveList<ClientRequest> open_unnamed_;
};

}  // namespace kubefront::pipeline
