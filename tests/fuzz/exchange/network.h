#pragma once

#include "proxy/http/h1_client.h"
#include "proxy/http/h2_client.h"
#include "tests/fuzz/exchange/backend.h"

namespace kubefront::script {

inline constexpr size_t kBackends = 3;

// Dials over socket pairs, with no TLS. Backend N is 127.0.0.1:N+1.
class Network final : public upstream::Connector {
 public:
  enum class Mode { kAccepting, kRefusing, kSilent, kHttp1Only, kCount };

  using Connector::Connector;

  std::unique_ptr<upstream::Dial> dial(const upstream::Backend& backend,
                                       upstream::Credential credential, bool offer_http2,
                                       upstream::Dial::Handler& handler) override {
    return std::make_unique<Dial>(*this, backend.address().port() - 1, credential, offer_http2,
                                  handler);
  }

  std::array<Mode, kBackends> modes{};
  std::deque<Call> calls;  // every request, in order of arrival
  std::deque<BackendConnection> connections;

 private:
  class Dial final : public upstream::Dial {
   public:
    Dial(Network& network, size_t backend, upstream::Credential credential, bool offer_http2,
         Handler& handler)
        : network_(network),
          backend_(backend),
          credential_(credential),
          offer_http2_(offer_http2),
          handler_(handler) {
      network.loop().defer_to_next_turn(connect_);
    }

    void cancel() override { transport_ ? transport_->close() : connect_.unlink(); }

   private:
    void connect() {
      const Mode mode = network_.modes[backend_];
      if (mode == Mode::kSilent) return;
      if (mode == Mode::kRefusing) return handler_.on_dial_failed(ECONNREFUSED, "refused");
      const bool http2 = offer_http2_ && mode != Mode::kHttp1Only;
      Peer& peer = network_.connections.emplace_back(http2, backend_, credential_, network_.calls);
      transport_.emplace(network_.loop(), peer.open(), nullptr);
      if (http2) {
        http_ = std::make_unique<http::H2Client>(network_.loop(), *transport_, handler_);
      } else {
        http_ = std::make_unique<http::H1Client>(*transport_, handler_);
      }
      handler_.on_connected(*http_);
    }

    Network& network_;
    size_t backend_;
    upstream::Credential credential_;
    bool offer_http2_;
    Handler& handler_;
    net::Task connect_{Callback::to<&Dial::connect>(this)};
    std::optional<net::Transport> transport_;
    std::unique_ptr<http::ClientConnection> http_;
  };
};

}  // namespace kubefront::script
