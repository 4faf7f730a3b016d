#pragma once

#include <memory>
#include <optional>

#include "proxy/config/config.h"
#include "proxy/http/connection.h"
#include "proxy/upstream/backend.h"
#include "tls/context.h"

namespace kubefront::upstream {

// The certificate that we present to a backend.
enum class Credential : uint8_t {
  kFrontProxy,  // only for users whose certificate we verified
  kNone,
  kThrowaway,  // stands in for a client's invalid certificate, to get the apiserver's own answer
};
inline constexpr size_t kCredentialCount = 3;

// Immutable, and shared between threads.
class BackendTls {
 public:
  // With no CA in `pki`, backends are not verified. Throws Error.
  BackendTls(const tls::Pki& pki, const std::string& server_name);

  bool has_front_proxy() const { return front_proxy_.has_value(); }
  const tls::Context& context(Credential credential) const;

 private:
  tls::Context plain_;
  std::optional<tls::Context> front_proxy_;
  std::optional<tls::Context> throwaway_;
};

// Connects to a backend, and then owns the connection.
class Dial : public net::Disposable {
 public:
  class Handler : public http::ClientConnection::Owner {
   public:
    virtual void on_connected(http::ClientConnection& connection) = 0;
    // `error` is errno, or 0 for a TLS failure, or ELOOP if the backend is a kubefront.
    virtual void on_dial_failed(int error, std::string_view reason) = 0;

   protected:
    ~Handler() = default;
  };

  // The handler hears no more of a dial that has not connected yet.
  virtual void cancel() = 0;
};

// One thread's way to the backends.
class Connector {
 public:
  Connector(net::Loop& loop, const config::Config& config) : loop_(loop), config_(config) {}
  virtual ~Connector() = default;

  // Calls the handler only later. Tests override it, to do without sockets.
  virtual std::unique_ptr<Dial> dial(const Backend& backend, Credential credential,
                                     bool offer_http2, Dial::Handler& handler);

  void set_tls(std::shared_ptr<const BackendTls> tls) { tls_ = std::move(tls); }
  bool uses(const std::shared_ptr<const BackendTls>& tls) const { return tls == tls_; }
  bool has_front_proxy() const { return tls_->has_front_proxy(); }
  net::Loop& loop() const { return loop_; }
  const config::Config& config() const { return config_; }

 private:
  net::Loop& loop_;
  const config::Config& config_;
  std::shared_ptr<const BackendTls> tls_;
};

}  // namespace kubefront::upstream
