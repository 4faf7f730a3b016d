#pragma once

#include <gtest/gtest.h>

#include "proxy/exchange/retry_reason.h"
#include "proxy/pipeline/pipeline.h"
#include "tests/proxy/fakes.h"
#include "tls/signing.h"

namespace kubefront::pipeline {

using Fields = std::map<std::string, std::string>;
using config::kRefusals;
using exchange::kRetries;
using exchange::RetryReason;
using upstream::MoveReason;

inline const std::string kPods = "/api/v1/namespaces/default/pods";

inline tls::CertificatePtr sign(const tls::Profile& profile, EVP_PKEY* key, X509* issuer,
                                EVP_PKEY* issuer_key) {
  return tls::sign_certificate(profile, {tls::unix_now() - 60, tls::unix_now() + 86400}, key,
                               issuer, issuer_key);
}

// The workers' pipelines before three backends, which answer only when the test does so for them.
class Rig : public testing::Test {
 protected:
  struct Request : fake::Stream {
    std::unique_ptr<http::StreamHandler> owned;

    bool is_open() const { return owned && !ended && !was_reset; }
  };

  // A client's connection.
  struct Connection {
    Connection(Pipeline& worker, MemoryBudget& budget, X509* certificate, std::string_view ip)
        : pipeline(worker),
          memory(&budget),
          client(pipeline.make_client(
              [certificate] {
                std::vector<tls::CertificatePtr> chain;
                if (certificate != nullptr) chain.push_back(tls::share(certificate));
                return chain;
              },
              ip, memory, Callback::to<&Connection::ask_to_reconnect>(this))) {}

    void ask_to_reconnect() { asked_to_reconnect = true; }

    Pipeline& pipeline;
    MemoryAccount memory;
    Client client;
    bool asked_to_reconnect = false;
  };

  explicit Rig(size_t workers = 1) {
    while (workers_.size() < workers) workers_.emplace_back(network_, shared_);
    reload();
    memory_pool_.limit = config_.limits.buffered_bytes;
    log::configure({.level = log::Level::kError});
    config_.review_tokens = false;  // so that each call is a client's
    shared_.routing.pace.set_rate(1000);
    for (size_t i = 0; i < 3; ++i) {
      backends_.backends.push_back(
          {.backend = std::make_shared<upstream::Backend>(fake::Network::address_of(i)),
           .usable = true,
           .ready = true});
    }
    publish();
  }

  // Every test must leave nothing held once its clients have gone.
  ~Rig() override {
    for (Request& request : requests_) {
      if (request.is_open()) leave(request);
    }
    clock_.settle();
    requests_.clear();
    EXPECT_EQ(memory_.used_here(), 0U);
    EXPECT_EQ(queue().running + queue().waiting, 0U);
    pass(10s);  // for reviews that run beside requests
    for (Pipeline& worker : workers_) {
      for (const auto& host : worker.cluster().hosts()) EXPECT_TRUE(host->idle());
    }
  }

  // Also new credentials for the backends, as after any change to the pki folder.
  void trust(X509* ca) {
    auto keyring = std::make_shared<route::Keyring>();
    keyring->backend_tls = std::make_shared<upstream::BackendTls>(tls::Pki(), "kubernetes");
    std::vector<tls::CertificatePtr> anchors;
    anchors.push_back(tls::share(ca));
    keyring->verifier = std::make_shared<tls::ClientVerifier>(anchors);
    keyring_ = keyring;
    reload();
  }
  void reload() {
    for (Pipeline& worker : workers_) worker.configure(keyring_);
  }

  void publish() {
    for (Pipeline& worker : workers_) worker.cluster().update(backends_);
  }
  // What the health checks conclude. It takes effect on the loop's next turn.
  void evacuate(size_t backend, MoveReason reason) {
    backends_.backends[backend].usable = false;
    backends_.backends[backend].evacuate = reason;
    publish();
  }
  void restore(size_t backend) {
    backends_.backends[backend].usable = true;
    backends_.backends[backend].evacuate.reset();
    publish();
  }
  // With the worker's sweeps.
  void pass(Duration duration) {
    for (; duration > 0s; duration -= 250ms) {
      clock_.advance(std::min<Duration>(duration, 250ms));
      for (Pipeline& worker : workers_) worker.sweep();
    }
    clock_.settle();
  }

  Connection& connect(X509* certificate = nullptr, std::string_view ip = "10.0.0.9") {
    return connections_.emplace_back(workers_[connections_.size() % workers_.size()], memory_,
                                     certificate, ip);
  }

  Request& send(Connection& connection, std::string_view method, std::string_view target,
                const Fields& fields = {}, bool end = true) {
    http::Head head;
    head.set_method(method);
    head.set_target(target);
    for (const auto& [name, value] : fields) head.add(name, value);
    Request& request = requests_.emplace_back();
    request.owned = connection.pipeline.open(connection.client, request, std::move(head), end);
    clock_.settle();
    return request;
  }
  Request& get(std::string_view target = kPods, const Fields& fields = {}) {
    return send(alice_, "GET", target, fields);
  }
  Request& post(std::string_view body = "{}", std::string_view target = kPods) {
    Request& request = send(alice_, "POST", target, {}, false);
    request.owned->on_data(body);
    request.owned->on_end();
    return request;
  }
  static void leave(Request& request) {
    request.owned->on_failure(http::Failure::kLost);
    request.was_reset = true;
  }

  // The latest request that a backend has been sent.
  fake::Stream& call() {
    clock_.settle();
    return network_.calls.back();
  }
  size_t calls() {
    clock_.settle();
    return network_.calls.size();
  }
  void on_memory_exceeded() { memory_was_exceeded_ = true; }
  observe::Stats stats() const {
    observe::Stats sum;
    for (const Pipeline& worker : workers_) sum.merge(worker.stats());
    return sum;
  }
  template <class... Which>
  uint64_t count(const Metric& metric, Which... which) const {
    return stats().counts.of(metric, which...);
  }
  admit::QueueStats queue() const { return admit::QueueStats::of(shared_.admission.lists); }

  tls::KeyPtr key_ = tls::generate_ecdsa_key();
  tls::KeyPtr ca_key_ = tls::generate_ecdsa_key();
  tls::CertificatePtr ca_ =
      sign({tls::Role::kAuthority, "ca"}, ca_key_.get(), nullptr, ca_key_.get());
  tls::CertificatePtr other_ca_ =
      sign({tls::Role::kAuthority, "other"}, key_.get(), nullptr, key_.get());
  tls::CertificatePtr certificate_ =
      sign({tls::Role::kClient, "alice"}, key_.get(), ca_.get(), ca_key_.get());

  bool memory_was_exceeded_ = false;
  fake::Clock clock_;
  config::Config config_;
  MemoryPool memory_pool_;
  MemoryBudget memory_{memory_pool_, Callback::to<&Rig::on_memory_exceeded>(this)};
  fake::Network network_{clock_.loop(), config_};
  Shared shared_;
  std::deque<Pipeline> workers_;
  Pipeline& pipeline_ = workers_.emplace_back(network_, shared_);
  route::KeyringPtr keyring_;
  upstream::BackendSet backends_;
  std::deque<Connection> connections_;
  std::deque<Request> requests_;
  Connection& alice_ = [this]() -> Connection& {
    trust(ca_.get());
    return connect(certificate_.get());
  }();
};

// Its tests must give the same results however many workers there are.
template <class Base>
class OnAnyWorkers : public testing::WithParamInterface<size_t>, public Base {
 protected:
  OnAnyWorkers() : Base(GetParam()) {}
};

inline const auto kWorkerCounts = testing::Values(1, 4, 64);

}  // namespace kubefront::pipeline
