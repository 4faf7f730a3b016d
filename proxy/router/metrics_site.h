#pragma once

#include "proxy/admin/plain_server.h"
#include "proxy/admin/proxy_header_filter.h"
#include "proxy/net/background.h"
#include "proxy/net/listener.h"
#include "proxy/router/dispatcher.h"

namespace kubefront::router {

// /healthz, /readyz and /metrics for the whole host. It is ready while any cluster's instance is:
// one cluster's trouble must not move the address of all.
class MetricsSite final : public net::Listener::Handler {
 public:
  using MakeCounters = std::function<Counters()>;

  MetricsSite(net::Loop& loop, const Dispatcher& dispatcher, MakeCounters make_counters);

  void on_accepted(Descriptor socket, const net::Address& peer) override;
  bool is_making_room() override { return false; }
  void drain() { server_.drain(); }

 private:
  using Respond = admin::PlainServer::Respond;

  // Those who ask while the instances are being asked get the same answer. Each path has a thread,
  // so that a slow scrape delays no health check.
  class Question {
   public:
    using Job = std::function<admin::AdminResponse()>;

    explicit Question(net::Loop& loop) : thread_(loop) {}
    void ask(const std::function<Job()>& make_job, Respond respond);

   private:
    std::vector<Respond> waiting_;
    net::Background thread_;
  };

  void answer(const http::Head& head, Respond respond);
  Question::Job metrics_job() const;
  Question::Job readiness_job();

  const Dispatcher& dispatcher_;
  MakeCounters make_counters_;
  admin::PlainServer server_;
  admin::ProxyHeaderFilter proxy_headers_;
  std::string last_ready_;  // the cluster; only the thread of `readiness_` touches it
  Question metrics_;
  Question readiness_;
};

}  // namespace kubefront::router
