#include "proxy/router/metrics_site.h"

#include <algorithm>

#include "proxy/router/scrape.h"

namespace kubefront::router {
namespace {

// Each may hold a page of all clusters' metrics.
constexpr size_t kMaxConnections = 32;
constexpr Duration kPatienceForMetrics = 2s;
// Twice this stays within the second that a balancer's check often has.
constexpr Duration kPatienceForReadiness = 400ms;

admin::AdminResponse text_reply(int status, std::string body) {
  return {status, {{"content-type", "text/plain; version=0.0.4; charset=utf-8"}}, std::move(body)};
}

// Empty if none is.
std::string first_ready(std::span<const Route> routes) {
  for (const Answer& each : ask_instances(routes, "/readyz", kPatienceForReadiness)) {
    if (each.body) return each.cluster;
  }
  return "";
}

}  // namespace

void MetricsSite::Question::ask(const std::function<Job()>& make_job, Respond respond) {
  // Beyond that, the oldest has lost its connection.
  if (waiting_.size() >= kMaxConnections) waiting_.erase(waiting_.begin());
  waiting_.push_back(std::move(respond));
  if (waiting_.size() > 1) return;
  auto response = std::make_shared<admin::AdminResponse>(text_reply(500, "cannot ask\n"));
  thread_.run([response, job = make_job()] { *response = job(); },
              [this, response](const std::string& /*error*/) {
                for (const Respond& each : std::exchange(waiting_, {})) each(*response);
              });
}

MetricsSite::MetricsSite(net::Loop& loop, const Dispatcher& dispatcher, MakeCounters make_counters)
    : dispatcher_(dispatcher),
      make_counters_(std::move(make_counters)),
      server_(loop, 4096, kMaxConnections),
      proxy_headers_(loop),
      metrics_(loop),
      readiness_(loop) {}

// A balancer's check may begin with a PROXY header, and nothing here depends on who asks.
void MetricsSite::on_accepted(Descriptor socket, const net::Address& /*peer*/) {
  proxy_headers_.add(std::move(socket), [this](Descriptor rest) {
    server_.serve(std::move(rest), std::bind_front(&MetricsSite::answer, this));
  });
}

void MetricsSite::answer(const http::Head& head, Respond respond) {
  const std::string_view path = head.target().substr(0, head.target().find('?'));
  if (head.method() != "GET" && head.method() != "HEAD")
    return respond(text_reply(405, "nothing can be changed here\n"));
  if (path == "/healthz") return respond(text_reply(200, "ok\n"));
  if (path == "/metrics") return metrics_.ask([this] { return metrics_job(); }, std::move(respond));
  if (path == "/readyz")
    return readiness_.ask([this] { return readiness_job(); }, std::move(respond));
  respond(text_reply(404, "this listener serves only /healthz, /readyz and /metrics\n"));
}

MetricsSite::Question::Job MetricsSite::metrics_job() const {
  return [own = make_counters_(), routes = dispatcher_.routes()] {
    return text_reply(200,
                      merge_metrics(own, ask_instances(routes, "/metrics", kPatienceForMetrics)));
  };
}

// Usually one instance settles it, and the others can sleep.
MetricsSite::Question::Job MetricsSite::readiness_job() {
  return [this, routes = dispatcher_.routes()] {
    const auto likely = std::ranges::find(routes, last_ready_, &Route::cluster);
    if (likely == routes.end() || first_ready({likely, 1}).empty())
      last_ready_ = first_ready(routes);
    return last_ready_.empty() ? text_reply(503, "no cluster's instance is ready\n")
                               : text_reply(200, "ok\n");
  };
}

}  // namespace kubefront::router
