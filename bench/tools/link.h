#pragma once

#include <netinet/in.h>
#include <nghttp2/nghttp2.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "bench/tools/program.h"
#include "tls/handles.h"

namespace kubefront::bench {

inline constexpr size_t kOutputBatch = size_t{256} * 1024;

// Parses "127.0.0.1:6443".
sockaddr_in parse_address(const std::string& address);

// Offers one version, curve and cipher, so that every proxy pays for the same ones.
tls::SslContextPtr make_context(const SSL_METHOD* method);

class Protocol {
 public:
  virtual ~Protocol() = default;
  // Both return false to close the connection. `produce` appends about kOutputBatch at most.
  virtual bool receive(std::string_view bytes) = 0;
  virtual bool produce(std::string& output) = 0;
};

// A TLS connection on a non-blocking socket, which it owns.
class Link {
 public:
  // Called after the handshake.
  using Opened = std::function<std::unique_ptr<Protocol>(Link&)>;

  // `closed` may destroy the link.
  Link(int socket, tls::SslPtr ssl, Opened opened, std::function<void()> closed);

  const SSL* ssl() const { return ssl_.get(); }
  // Asks the protocol for output later in this turn.
  void flush() { flush_.trigger(); }

 private:
  void advance(bool readable);
  bool handshake();
  bool read();
  bool write();
  bool must_wait(int result);

  tls::SslPtr ssl_;
  Opened opened_;
  std::function<void()> closed_;
  std::unique_ptr<Protocol> protocol_;
  std::string output_;
  size_t written_ = 0;
  bool stalled_ = false;
  Event readable_;
  Event writable_;
  Event flush_;
};

class Http2 : public Protocol {
 public:
  bool receive(std::string_view bytes) override;
  bool produce(std::string& output) override;

 protected:
  using Callbacks = tls::Handle<nghttp2_session_callbacks, nghttp2_session_callbacks_del>;

  static Callbacks make_callbacks();
  static nghttp2_nv field(std::string_view name, std::string_view value);
  static std::string_view view(const uint8_t* bytes, size_t size);

  virtual void append_frame(std::string_view frame, std::string& output) { output += frame; }
  void adopt(nghttp2_session* session) { session_.reset(session); }
  nghttp2_session* session() const { return session_.get(); }

 private:
  tls::Handle<nghttp2_session, nghttp2_session_del> session_;
};

}  // namespace kubefront::bench
