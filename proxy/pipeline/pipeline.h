#pragma once

#include "proxy/admit/admission.h"
#include "proxy/admit/recent_requests.h"
#include "proxy/exchange/retry_budget.h"
#include "proxy/observe/request_record.h"
#include "proxy/observe/stats.h"
#include "proxy/pipeline/open_requests.h"
#include "proxy/request/audit_id.h"
#include "proxy/route/keyring.h"
#include "proxy/watch/watch_sharing.h"

namespace kubefront::pipeline {

// What all workers' pipelines have in common. Each member locks itself.
struct Shared {
  admit::Shared admission;
  route::Shared routing;
  exchange::RetryBudget retry_budget;
  watch::Shared sharing;
  observe::CallerTable callers;
  observe::ClientCertificates certificates;
};

// What the stages remember of one client connection.
struct Client {
  request::ClientCredentials credentials;
  admit::ClientQuota quota;
  route::Affinity affinity;
  int64_t certificate_noted_at = 0;  // Unix seconds
  request::Certificate noted_certificate = request::Certificate::kNone;
};

// What the stages remember on one worker, for one cluster.
class Pipeline {
 public:
  Pipeline(upstream::Connector& connector, Shared& shared);

  // Call at the start, and after each change to the configuration or the keyring.
  void configure(route::KeyringPtr keyring);

  // Null for none. `done` follows when they have been applied to the requests that are open.
  void set_rules(admit::RuleSetPtr rules, std::function<void()> done);
  const admit::RuleSetPtr& rules() const { return policies_.rules; }
  admit::Impact measure(const config::Match& match);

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
  void add_open_requests(observe::CallerSnapshot& snapshot);

  observe::Stats stats() const;
  Counts& counts() { return cluster_.counts(); }
  const route::Keyring& keyring() const { return *keyring_; }
  route::ClusterView& cluster() { return cluster_; }

 private:
  friend class ClientRequest;

  void note_certificate(Client& client, const request::Caller& caller);

  Shared& shared_;
  observe::Stats stats_;
  observe::TrafficBuffer traffic_;
  observe::AccessLog access_log_;
  request::AuditIds audit_ids_;
  route::KeyringPtr keyring_;
  request::Authenticator authenticator_;
  route::ClusterView cluster_;
  watch::CacheNotes caches_;
  watch::WatchSharing sharing_{cluster_, shared_.sharing};
  admit::Policies policies_;
  admit::RecentRequests recent_requests_;  // only if a command can ask about them
  OpenRequests open_;
};

}  // namespace kubefront::pipeline
