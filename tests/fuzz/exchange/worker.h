#pragma once

#include "proxy/http/h1_server.h"
#include "proxy/http/h2_server.h"
#include "proxy/server/load_shedder.h"
#include "tests/fuzz/exchange/client.h"
#include "tests/fuzz/exchange/network.h"
#include "tests/proxy/fakes.h"
#include "tls/signing.h"

namespace kubefront::script {

// Made once, since that costs as much as many scripts.
struct Pki {
  tls::CertificatePtr sign(tls::Role role, const std::string& name, X509* issuer) const {
    return tls::sign_certificate({role, name}, {tls::unix_now() - 60, tls::unix_now() + 9'000'000},
                                 key.get(), issuer, key.get());
  }
  static route::KeyringPtr trusting(const tls::CertificatePtr& authority) {
    auto made = std::make_shared<route::Keyring>();
    made->backend_tls = std::make_shared<upstream::BackendTls>(tls::Pki(), "kubernetes");
    std::vector<tls::CertificatePtr> anchors;
    anchors.push_back(tls::share(authority.get()));
    made->verifier = std::make_shared<tls::ClientVerifier>(anchors);
    return made;
  }

  tls::KeyPtr key = tls::generate_ecdsa_key();
  tls::CertificatePtr ca = sign(tls::Role::kAuthority, "ca", nullptr);
  tls::CertificatePtr other_ca = sign(tls::Role::kAuthority, "other", nullptr);
  tls::CertificatePtr alice = sign(tls::Role::kClient, "alice", ca.get());
  tls::CertificatePtr bob = sign(tls::Role::kClient, "bob", ca.get());
  tls::CertificatePtr stranger = sign(tls::Role::kClient, "stranger", other_ca.get());
  // The first, the same renewed, and a set that trusts only the stranger.
  std::array<route::KeyringPtr, 3> credentials{trusting(ca), trusting(ca), trusting(other_ca)};
};

// Stands in for server::Worker, which has a thread, the real clock and TLS. The rest is real.
class Worker final : public server::Session::Owner {
 public:
  explicit Worker(route::KeyringPtr first) : credentials(std::move(first)) {
    settings.limits.watch_event_bytes = 2048;
    reload();
    shared.routing.pace.set_rate(100);
    for (size_t i = 0; i < kBackends; ++i) {
      statuses[i] = {.backend = std::make_shared<upstream::Backend>(fake::Network::address_of(i)),
                     .usable = true};
    }
    publish();
  }

  net::Loop& loop() override { return clock.loop(); }
  const config::Config& config() const override { return settings; }
  pipeline::Pipeline& pipeline() override { return pipeline_; }
  MemoryBudget& memory() override { return shedder_.memory(); }

  // `certificate` may be null.
  void accept(Client& client, X509* certificate) {
    server::PermitPtr permit = limiter_.admit(fake::Network::address_of(0));
    require(permit && permit->assign_address(client.ip(), 1), "a client is admitted");
    sessions_.add(std::make_unique<Session>(*this, std::move(permit), client, certificate));
  }
  void reload() {
    shedding_.memory.limit = settings.limits.buffered_bytes;
    memory().borrow_anew();
    pipeline_.configure(credentials);
  }
  void publish() {
    upstream::BackendSet set{.versions_differ = versions_differ};
    for (const upstream::BackendStatus& status : statuses) {
      if (status.evacuate != upstream::MoveReason::kRemoved) set.backends.push_back(status);
    }
    pipeline_.cluster().update(set);
  }

  void sweep() {
    sessions_.visit_each([&](server::Session& session) {
      if (pipeline_.cluster().is_shutting_down()) session.drain();
      session.check_deadlines();
    });
    pipeline_.sweep();
  }

  bool has_sessions() const { return !sessions_.empty(); }

  fake::Clock clock;
  config::Config settings;
  Network network{clock.loop(), settings};
  route::KeyringPtr credentials;
  std::array<upstream::BackendStatus, kBackends> statuses;
  bool versions_differ = false;
  pipeline::Shared shared;

 private:
  // As server::TerminatedSession, with a certificate that no handshake has brought.
  class Session final : public server::Session, private http::ServerConnection::Owner {
   public:
    Session(Worker& worker, server::PermitPtr permit, Client& peer, X509* certificate)
        : server::Session(worker, std::move(permit)),
          transport_(worker.loop(), peer.open(), nullptr, &worker.memory()),
          client_(worker.pipeline().make_client(
              [certificate] {
                std::vector<tls::CertificatePtr> chain;
                if (certificate != nullptr) chain.push_back(tls::share(certificate));
                return chain;
              },
              ip(), transport_.memory(), Callback::to<&Session::drain>(this))) {
      http::ServerConnection::Owner& owner = *this;
      if (peer.speaks_http2()) {
        http_ = std::make_unique<http::H2Server>(worker.loop(), transport_, worker.limits_, owner);
      } else {
        http_ = std::make_unique<http::H1Server>(worker.loop(), transport_, worker.limits_, owner);
      }
    }

    void check_deadlines() override {
      transport_.memory().decay();
      http_->check_deadlines();
    }
    int fd() const override { return transport_.fd(); }
    void drain() override { http_->drain(); }
    void close() override { http_->close(); }
    Usage usage() override {
      return {client_.credentials.payer(), transport_.memory().held(),
              transport_.memory().is_flowing()};
    }

   private:
    std::unique_ptr<http::StreamHandler> on_request(http::Stream& stream, http::Head&& head,
                                                    bool end) override {
      return worker_.pipeline().open(client_, stream, std::move(head), end);
    }
    void on_violation(http::Violation /*violation*/, std::string_view /*detail*/,
                      http::Stream* answer_on) override {
      if (answer_on != nullptr) worker_.pipeline().refuse(*answer_on, {400, "refused"});
    }
    void on_closed() override { worker_.remove(*this); }

    net::Transport transport_;
    pipeline::Client client_;
    std::unique_ptr<http::ServerConnection> http_;
  };

  void terminate(std::unique_ptr<net::Transport> /*transport*/,
                 server::PermitPtr /*permit*/) override {
    require(false, "there is no handshake");
  }
  void pass_through(Descriptor /*socket*/, server::PermitPtr /*permit*/) override {
    require(false, "there is no passthrough");
  }
  void remove(server::Session& session) override { loop().dispose(sessions_.take(session)); }

  const http::ServerLimits limits_{.header_bytes = settings.limits.header_bytes,
                                   .url_bytes = settings.limits.url_bytes,
                                   .streams = settings.limits.streams_per_connection,
                                   .resets_per_second = 5,
                                   .control_frames_per_second = 30,
                                   .continuation_frames = settings.limits.continuation_frames,
                                   .head_timeout = settings.timeouts.request_head,
                                   .idle_timeout = settings.timeouts.client_idle};
  server::ConnectionLimiter limiter_{settings, 1};
  server::LoadShedder::Shared shedding_{limiter_};
  pipeline::Pipeline pipeline_{network, shared};
  OwnerSet<server::Session> sessions_;
  server::LoadShedder shedder_{clock.loop(), sessions_, pipeline_.counts(), shedding_};
};

}  // namespace kubefront::script
