#include "proxy/client/http.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <httplib.h>
#include <openssl/err.h>

#include <algorithm>
#include <condition_variable>
#include <csignal>
#include <thread>

#include "files/strings.h"
#include "proxy/client/dial.h"
#include "tls/certificate.h"
#include "version.h"

namespace kubefront::client {
namespace {

using Clock = std::chrono::steady_clock;

// Shuts a socket down at a deadline or on request. httplib's own timeouts are per read, so a
// server that trickles bytes would never meet them.
class Watchdog {
 public:
  Watchdog(int socket, Clock::time_point deadline, const std::stop_token& stop)
      : socket_(fcntl(socket, F_DUPFD_CLOEXEC, 0)),
        on_stop_(stop, [this] { cut(); }),
        timer_([this, deadline](const std::stop_token& done) { cut_at(deadline, done); }) {}

  bool has_cut() const { return has_cut_; }

 private:
  void cut() {
    has_cut_ = true;
    shutdown(socket_.get(), SHUT_RDWR);
  }

  void cut_at(Clock::time_point deadline, const std::stop_token& done) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_until(lock, done, deadline, [] { return false; });
    if (!done.stop_requested()) cut();
  }

  Descriptor socket_;  // a duplicate, since httplib closes its own at any time
  std::atomic<bool> has_cut_ = false;
  std::stop_callback<std::function<void()>> on_stop_;
  std::jthread timer_;
};

// Runs httplib over a socket that we connected: its own connect does not say why it failed.
template <class Base>
class Connected final : public Base {
 public:
  Connected(const std::string& host, uint16_t port, int socket)
      : Base(host, port), connected_(socket) {}

 private:
  bool create_and_connect_socket(typename Base::Socket& socket, httplib::Error& error) override {
    socket.sock = fcntl(connected_, F_DUPFD_CLOEXEC, 0);
    if (socket.sock < 0) error = httplib::Error::Connection;
    return socket.sock >= 0;
  }

  int connected_;
};

// One request and its reply.
class Call {
 public:
  Call(const Server& server, const Request& request) : server_(server), request_(request) {}

  Reply run(const std::stop_token& stop) {
    const Lookup found = look_up(server_.address.host);
    if (found.addresses.empty()) return {Failure::kLookup, found.problem};
    const auto deadline = Clock::now() + request_.timeout;
    const Dialed dialed = dial(found.addresses, server_.address.port, deadline, stop);
    if (!dialed.socket) return {Failure::kConnect, dialed.problem};

    const Watchdog watchdog(dialed.socket.get(), deadline, stop);
    const httplib::Error error = exchange(dialed.socket.get());
    if (error != httplib::Error::Success || watchdog.has_cut()) explain(error, watchdog.has_cut());
    ERR_clear_error();
    return std::move(reply_);
  }

 private:
  const std::string& name() const {
    return server_.name.empty() ? server_.address.host : server_.name;
  }

  void fail(Failure failure, std::string problem) {
    if (!reply_.answered()) return;  // the first cause is the real one
    reply_.failure = failure;
    reply_.problem = std::move(problem);
  }

  httplib::Error exchange(int socket) {
    if (server_.security == Security::kPlain) {
      Connected<httplib::ClientImpl> client(name(), server_.address.port, socket);
      return exchange_over(client);
    }
    Connected<httplib::SSLClient> client(name(), server_.address.port, socket);
    // httplib's verification would add the system's CAs and hide the cause of a refusal.
    client.enable_server_certificate_verification(false);
    if (!client.is_valid() || !configure(client.ssl_context())) {
      return httplib::Error::SSLConnection;
    }
    return exchange_over(client);
  }

  bool configure(SSL_CTX* context) {
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_verify_callback(
        context,
        [](X509_STORE_CTX* peer, void* call) {
          return static_cast<Call*>(call)->accepts(peer) ? 1 : 0;
        },
        this);
    if (server_.cas) {
      for (const auto& ca : *server_.cas) {
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), ca.get());
      }
    } else if (server_.security == Security::kVerifiedTls) {
      SSL_CTX_set_default_verify_paths(context);
    }

    const auto& own = server_.credentials.certificate;
    if (!own) return true;
    bool loaded = SSL_CTX_use_certificate(context, own->chain.front().get()) == 1 &&
                  SSL_CTX_use_PrivateKey(context, own->key.get()) == 1;
    for (size_t i = 1; loaded && i < own->chain.size(); ++i) {
      loaded = SSL_CTX_add1_chain_cert(context, own->chain[i].get()) == 1;
    }
    return loaded;
  }

  bool accepts(X509_STORE_CTX* peer) {
    const STACK_OF(X509)* presented = X509_STORE_CTX_get0_untrusted(peer);
    for (int i = 0; i < sk_X509_num(presented); ++i) {
      reply_.peer_chain.push_back(tls::share(sk_X509_value(presented, i)));
    }
    if (server_.security == Security::kUnverifiedTls) return true;

    // As in Go, any certificate in the bundle is an anchor, self-signed or not.
    X509_STORE_CTX_set_flags(peer, X509_V_FLAG_PARTIAL_CHAIN);
    if (X509_verify_cert(peer) != 1) {
      const std::string cause = X509_verify_cert_error_string(X509_STORE_CTX_get_error(peer));
      fail(Failure::kUntrusted, server_.cas ? cause : cause + " (no certificate-authority is set)");
    } else if (!tls::names_host(X509_STORE_CTX_get0_cert(peer), name())) {
      fail(Failure::kWrongName, "the certificate does not name " + name());
    }
    return reply_.answered();
  }

  httplib::Error exchange_over(httplib::ClientImpl& client) {
    const auto after_the_watchdog = request_.timeout + std::chrono::seconds(1);
    client.set_connection_timeout(after_the_watchdog);
    client.set_read_timeout(after_the_watchdog);
    client.set_write_timeout(after_the_watchdog);
    client.set_url_encode(false);
    client.set_decompress(false);

    httplib::Request request;
    request.method = request_.method;
    request.path = server_.path_prefix + request_.path;
    request.body = request_.body;
    // set_header drops a value that holds a line break.
    for (const auto& [key, value] : request_.headers) request.set_header(key, value);
    request.set_header("Host", server_.address.to_string());
    request.set_header("User-Agent", fmt::format("kubefront/{}", kVersion));
    if (!server_.credentials.token.empty()) {
      request.set_header("Authorization", "Bearer " + server_.credentials.token);
    }
    request.response_handler = [this](const httplib::Response& head) {
      reply_.status = head.status;
      return true;
    };
    request.content_receiver = [this](const char* data, size_t size, uint64_t, uint64_t) {
      return receive({data, size});
    };

    httplib::Response response;
    httplib::Error error = httplib::Error::Success;
    const bool complete = client.send(request, response, error) || reader_has_enough_;
    reply_.status = std::max(response.status, 0);
    for (const auto& [key, value] : response.headers) {
      reply_.headers.emplace(files::lower_case(key), value);
    }
    if (complete) return httplib::Error::Success;
    return error == httplib::Error::Success ? httplib::Error::Read : error;
  }

  bool receive(std::string_view data) {
    if (request_.on_data && reply_.status == 200) {
      reader_has_enough_ = !request_.on_data(data);
      return !reader_has_enough_;
    }
    if (reply_.body.size() + data.size() > request_.max_reply_bytes) {
      fail(Failure::kExchange, fmt::format("the reply is over {} bytes", request_.max_reply_bytes));
      return false;
    }
    reply_.body += data;
    return true;
  }

  void explain(httplib::Error error, bool timed_out) {
    const bool in_handshake = error == httplib::Error::SSLConnection;
    const char* tls_reason = ERR_reason_error_string(ERR_peek_last_error());
    std::string problem = "the connection ended without a complete HTTP reply";
    if (timed_out) {
      const std::chrono::duration<double> waited = request_.timeout;
      problem = fmt::format("no answer within {:g}s", waited.count());
    } else if (tls_reason != nullptr) {
      problem = fmt::format("TLS: {}", tls_reason);
    } else if (in_handshake) {
      problem = "the connection ended during the TLS handshake";
    }
    fail(in_handshake ? Failure::kHandshake : Failure::kExchange, std::move(problem));
  }

  const Server& server_;
  const Request& request_;
  Reply reply_;
  bool reader_has_enough_ = false;
};

}  // namespace

Reply send(const Server& server, const Request& request, const std::stop_token& stop) {
  std::ignore = std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes without MSG_NOSIGNAL
  return Call(server, request).run(stop);
}

}  // namespace kubefront::client
