#include "proxy/health/prober.h"

#include <cerrno>

#include "proxy/net/socket.h"
#include "version.h"

namespace kubefront::health {
namespace {

constexpr size_t kMaxBodyBytes = 64 * size_t{1024};
constexpr Duration kVersionInterval = 5s;
constexpr Duration kGoawayMemory = 3s;

}  // namespace

Prober::Prober(upstream::Connector& connector, std::shared_ptr<upstream::Backend> backend,
               Listener listener, std::function<void()> on_break)
    : connector_(connector),
      backend_(std::move(backend)),
      listener_(std::move(listener)),
      on_break_(std::move(on_break)),
      send_soon_(Callback::to<&Prober::send_request>(this)),
      ping_soon_(Callback::to<&Prober::ping>(this)),
      timeout_(connector.loop(), Callback::to<&Prober::on_timeout>(this)) {}

void Prober::check() {
  if (step_ != Step::kIdle) return;
  step_ = Step::kHealth;
  timeout_.start(connector_.config().health.timeout);
  send_request();
}

void Prober::ping() {
  UpstreamConnection& connection = dial(main_, true);
  if (connection.multiplexed()) round_trip_.note_ping(connector_.loop().now());
  connection.ping();
}

UpstreamConnection& Prober::dial(UpstreamConnection*& slot, bool offer_http2) {
  if (slot == nullptr) {
    if (&slot == &main_) round_trip_.note_lost_ping();
    UpstreamConnection::Owner& owner = *this;
    slot = &connections_.add(std::make_unique<UpstreamConnection>(
        connector_, backend_, upstream::Credential::kFrontProxy, offer_http2, owner));
  }
  return *slot;
}

void Prober::send_request() {
  if (step_ == Step::kIdle || stream_ != nullptr) return;
  const bool authenticated = connector_.has_front_proxy();
  UpstreamConnection& connection = authenticated ? dial(main_, true) : dial(anonymous_, false);
  if (!connection.has_spare_stream()) return;

  const config::Config& config = connector_.config();
  http::Head request;
  request.set_method("GET");
  request.set_target(step_ == Step::kHealth     ? std::string_view{config.health.path}
                     : step_ == Step::kFallback ? "/healthz"
                                                : "/version");
  request.set_authority(backend_->label());
  request.add("user-agent", std::string("kubefront/") + kVersion);
  if (authenticated) request.add(config.identity_headers.user, kube::kProbeUser);
  body_.clear();
  stream_ = &connection.open_stream(*this);
  stream_->send_head(request, nullptr, true);
}

void Prober::on_data(std::string_view bytes) {
  body_.append(bytes.substr(0, kMaxBodyBytes - body_.size()));
  stream_->grant(bytes.size());
}

void Prober::on_end() {
  stream_ = nullptr;
  const TimePoint now = connector_.loop().now();
  if (step_ == Step::kVersion) {
    if (status_ == 200) version_ = kube::parse_version(body_);
    version_due_ = now + kVersionInterval;
    return finish(health_);
  }
  if (step_ == Step::kHealth && status_ == 404) {
    step_ = Step::kFallback;
    return connector_.loop().defer(send_soon_);
  }
  health_ = {.status = status_,
             .verdict = kube::judge_probe(status_, body_),
             .with_certificate = connector_.has_front_proxy()};
  if (health_.verdict.readiness != kube::Readiness::kReady) version_due_ = kLongAgo;
  if (health_.verdict.readiness != kube::Readiness::kReady || now < version_due_) {
    return finish(health_);
  }
  // Before the backend is used, so that clients are pinned from its first request.
  step_ = Step::kVersion;
  connector_.loop().defer(send_soon_);
}

void Prober::on_failure(http::Failure failure) {
  stream_ = nullptr;
  if (failure == http::Failure::kNotSent || failure == http::Failure::kRefused) {
    // No evidence either way; the next check is soon enough.
    step_ = Step::kIdle;
    return timeout_.stop();
  }
  finish_unanswered("the connection broke during its check");
}

void Prober::on_timeout() {
  finish_unanswered("its check got no answer in time");
}

void Prober::finish_unanswered(std::string detail) {
  if (step_ == Step::kVersion) return finish(health_);
  finish({.kind = ProbeResult::Kind::kUnanswered, .detail = std::move(detail)});
}

void Prober::finish(const ProbeResult& result) {
  cancel_request();
  listener_(result);
}

void Prober::cancel_request() {
  step_ = Step::kIdle;
  timeout_.stop();
  if (stream_ != nullptr) std::exchange(stream_, nullptr)->reset();
}

void Prober::note_loss() {
  if (std::exchange(is_in_touch_, false)) ++run_;
}

void Prober::disconnect() {
  note_loss();
  ping_soon_.unlink();
  cancel_request();
  main_ = anonymous_ = nullptr;
  connections_.visit_each([](UpstreamConnection& connection) { connection.close("disconnected"); });
}

void Prober::on_connection_capacity(UpstreamConnection& connection) {
  if (&connection == main_ && !connection.established()) {
    pingable_ = connection.multiplexed();
    is_in_touch_ = true;
    version_due_ = kLongAgo;
    // Ahead of the first check, so that its usual round trip is known before any list strains it.
    if (pingable_) connector_.loop().defer(ping_soon_);
  }
  if (step_ != Step::kIdle) connector_.loop().defer(send_soon_);
}

// It closes by itself after its last stream. A stopping apiserver has closed its port by now, so
// dialling at once tells it from one that stays, before a new process can have taken the port.
void Prober::on_connection_goaway(UpstreamConnection& connection) {
  constexpr Duration kBetweenRedials = 100ms;
  const TimePoint now = connector_.loop().now();
  if (&connection == main_) {
    main_ = nullptr;
    if (now - goaway_at_ >= kBetweenRedials) connector_.loop().defer(ping_soon_);
  }
  goaway_at_ = now;
}

void Prober::on_connection_closed(UpstreamConnection& connection, int error,
                                  std::string_view reason) {
  connector_.loop().dispose(connections_.take(connection));
  if (&connection != main_ && &connection != anonymous_) return;
  // HTTP/2 says GOAWAY before it closes an idle connection, but HTTP/1.1 does not.
  if (&connection == main_ && (pingable_ || !connection.established())) {
    if (is_in_touch_ && !net::out_of_descriptors(error)) on_break_();
    note_loss();
  }
  (&connection == main_ ? main_ : anonymous_) = nullptr;
  if (connection.established()) {
    if (step_ != Step::kIdle) connector_.loop().defer_to_next_turn(send_soon_);
  } else if (net::out_of_descriptors(error)) {
    // Our fault, and it says nothing of the backend.
    pingable_ = pingable_ && main_ != nullptr;
    if (stream_ == nullptr) cancel_request();
  } else if (error == ELOOP) {
    pingable_ = false;
    finish({.kind = ProbeResult::Kind::kKubefront, .detail = std::string(reason)});
  } else if (error == ETIMEDOUT) {
    if (step_ != Step::kIdle && stream_ == nullptr) finish_unanswered("connecting timed out");
  } else {
    // A host that refuses is not silent.
    if (error == ECONNREFUSED || error == 0) pingable_ = false;
    finish({.kind = ProbeResult::Kind::kUnreachable,
            .detail = "cannot connect: " + std::string(reason),
            .left_gracefully =
                error == ECONNREFUSED && connector_.loop().now() - goaway_at_ < kGoawayMemory});
  }
}

}  // namespace kubefront::health
