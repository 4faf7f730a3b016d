#include "proxy/upstream/connector.h"

#include <cerrno>

#include "proxy/net/socket.h"
#include "tls/certificate.h"

namespace kubefront::upstream {
namespace {

class TlsDial final : public Dial, private net::Transport::Handler {
 public:
  TlsDial(const Connector& connector, const Backend& backend, std::unique_ptr<tls::Engine> tls,
          Dial::Handler& handler)
      : connector_(connector),
        backend_(backend),
        handler_(handler),
        report_error_(Callback::to<&TlsDial::report_error>(this)) {
    Descriptor socket = net::start_connect(backend.address(), error_);
    if (!socket) {
      connector.loop().defer_to_next_turn(report_error_);
      return;
    }
    net::tune(socket.get(), connector.config().timeouts.keepalive);
    transport_.emplace(connector.loop(), std::move(socket), std::move(tls));
    transport_->set_handler(*this);
    transport_->start_tls_client();
  }

  void cancel() override { transport_ ? transport_->close() : report_error_.unlink(); }

 private:
  void report_error() { handler_.on_dial_failed(error_, net::describe_error(error_)); }

  void on_secured() override {
    if (const auto chain = transport_->tls()->presented_chain(); !chain.empty()) {
      const tls::Window dates = tls::window_of(chain.front().get());
      backend_.not_before = dates.not_before;
      backend_.not_after = dates.not_after;
    }
    connection_ = http::make_client(connector_.loop(), *transport_, handler_);
    handler_.on_connected(*connection_);
  }
  void on_bytes(std::string_view /*bytes*/) override {}
  void on_writable() override {}
  void on_end_of_input(bool /*clean*/) override {
    handler_.on_dial_failed(0, "it closed the connection during the TLS handshake");
  }
  void on_error(int error, std::string_view reason) override {
    if (error != 0) return handler_.on_dial_failed(error, reason);
    if (reason == tls::kLoopProblem) return handler_.on_dial_failed(ELOOP, reason);
    handler_.on_dial_failed(0, reason.ends_with("mismatch")
                                   ? "TLS: its certificate does not name " +
                                         connector_.config().backend_server_name +
                                         " (backend_server_name)"
                                   : "TLS: " + std::string(reason));
  }

  const Connector& connector_;
  const Backend& backend_;
  Dial::Handler& handler_;
  net::Task report_error_;
  std::optional<net::Transport> transport_;
  std::unique_ptr<http::ClientConnection> connection_;
  int error_ = 0;
};

}  // namespace

BackendTls::BackendTls(const tls::Pki& pki, const std::string& server_name)
    : plain_(tls::Context::client(pki.cluster_cas, server_name, nullptr)) {
  if (pki.front_proxy) {
    front_proxy_ = tls::Context::client(pki.cluster_cas, server_name, &*pki.front_proxy);
  }
  if (pki.serving) {
    const tls::KeyPair throwaway = tls::make_throwaway_pair();
    throwaway_ = tls::Context::client(pki.cluster_cas, server_name, &throwaway);
  }
}

const tls::Context& BackendTls::context(Credential credential) const {
  if (credential == Credential::kFrontProxy && front_proxy_) return *front_proxy_;
  if (credential == Credential::kThrowaway && throwaway_) return *throwaway_;
  return plain_;
}

std::unique_ptr<Dial> Connector::dial(const Backend& backend, Credential credential,
                                      bool offer_http2, Dial::Handler& handler) {
  auto tls = std::make_unique<tls::Engine>(tls_->context(credential),
                                           offer_http2 ? tls::kOfferBoth : tls::kOfferHttp1,
                                           backend.loop_guard());
  return std::make_unique<TlsDial>(*this, backend, std::move(tls), handler);
}

}  // namespace kubefront::upstream
