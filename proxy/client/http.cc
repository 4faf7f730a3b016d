#include "proxy/client/http.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "files/error.h"
#include "files/strings.h"
#include "proxy/client/lookup.h"
#include "proxy/http/connection.h"
#include "proxy/net/socket.h"
#include "tls/certificate.h"
#include "version.h"

namespace kubefront::client {
namespace {

constexpr Duration kLongestConnect = 10s;

const files::HostPort& first_hop(const Server& server) {
  return server.proxy ? server.proxy->address : server.address;
}

std::string at_first_hop(const Server& server, const std::string& problem) {
  if (!server.proxy) return problem;
  return fmt::format("the proxy at {}: {}", server.proxy->address.to_string(), problem);
}

// Verifies the server in place of tls::Context, so that the reply has its chain and tells a
// stranger's certificate from one that lacks the name.
class ServerVerifier {
 public:
  ServerVerifier(const Server& server, Reply& reply) : server_(server), reply_(reply) {}

  // Throws Error. This object must outlive the handshake.
  tls::Context make_context() {
    tls::Context context =
        tls::Context::client({}, name(), server_.credentials.certificate.get(), server_.offer);
    SSL_CTX_set_cert_cb(context.handle(), note_client_cas, &reply_);
    SSL_CTX_set_verify(context.handle(), SSL_VERIFY_PEER, nullptr);
    SSL_CTX_set_cert_verify_callback(context.handle(), verify, this);
    if (server_.cas) {
      X509_STORE* store = SSL_CTX_get_cert_store(context.handle());
      for (const auto& ca : *server_.cas) X509_STORE_add_cert(store, ca.get());
    } else if (server_.security == Security::kVerifiedTls) {
      SSL_CTX_set_default_verify_paths(context.handle());
    }
    return context;
  }

 private:
  const std::string& name() const {
    return server_.name.empty() ? server_.address.host : server_.name;
  }

  static int note_client_cas(SSL* connection, void* reply) {
    const STACK_OF(X509_NAME)* names = SSL_get0_peer_CA_list(connection);
    for (int i = 0; i < sk_X509_NAME_num(names); ++i) {
      static_cast<Reply*>(reply)->client_ca_names.push_back(
          tls::print_name(sk_X509_NAME_value(names, i)));
    }
    return 1;
  }

  static int verify(X509_STORE_CTX* peer, void* self) {
    return static_cast<ServerVerifier*>(self)->accepts(peer) ? 1 : 0;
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
      reply_.fail(Failure::kUntrusted,
                  server_.cas ? cause : cause + " (no certificate-authority is set)");
    } else if (!tls::names_host(X509_STORE_CTX_get0_cert(peer), name())) {
      reply_.fail(Failure::kWrongName, "the certificate does not name " + name());
    }
    return reply_.answered();
  }

  const Server& server_;
  Reply& reply_;
};

http::Head make_head(const Server& server, const Request& request) {
  http::Head head;
  head.set_method(request.method);
  head.set_target(server.path_prefix + request.path);
  head.set_authority(server.address.to_string());
  for (const auto& [name, value] : request.headers) head.add(files::lower_case(name), value);
  for (const auto& [name, value] : server.credentials.headers) head.add(name, value);
  head.add("user-agent", fmt::format("kubefront/{}", kVersion));
  if (!server.credentials.token.empty()) {
    head.add("authorization", "Bearer " + server.credentials.token);
  }
  if (request.method != "GET") head.content_length = request.body.size();
  return head;
}

// One request and its reply, on an event loop of its own. Each step starts its work and then runs
// the loop until a callback ends the step.
class Call final : net::Transport::Handler, http::ClientConnection::Owner, http::StreamHandler {
 public:
  Call(const Server& server, const Request& request, const std::stop_token& stop, Reply& reply)
      : server_(server), request_(request), stop_(stop), reply_(reply) {}

  void run(const std::vector<std::string>& addresses) {
    Descriptor socket = connect_to_any(addresses);
    if (socket && server_.proxy)
      open_tunnel(socket.get(), *server_.proxy, server_.address, deadline_);
    run(std::move(socket));
  }

  void run(Descriptor socket) {
    if (!socket) return;
    if (server_.security == Security::kPlain) {
      transport_.emplace(loop_, std::move(socket), nullptr);
    } else {
      handshake(std::move(socket));
    }
    if (reply_.answered() && !request_.path.empty()) exchange();
  }

 private:
  void end_step() { step_ended_ = true; }
  void time_out() { timed_out_ = true; }
  bool interrupted() const { return timed_out_ || stop_.stop_requested(); }

  // False if the time ran out or the caller stopped us.
  bool await_step(TimePoint deadline) {
    const std::stop_callback wake(stop_, [this] { loop_.post([] {}); });
    net::Timer timer(loop_, Callback::to<&Call::time_out>(this));
    timer.start(deadline - Clock::now());
    step_ended_ = timed_out_ = false;
    while (!step_ended_ && !interrupted()) loop_.run_one_turn();
    return step_ended_;
  }

  Descriptor connect_to_any(const std::vector<std::string>& addresses) {
    int error = 0;
    auto remaining = std::ssize(addresses);
    for (const std::string& ip : addresses) {
      // An address that drops packets must leave time for the others.
      const Duration share = std::min((deadline_ - Clock::now()) / remaining--, kLongestConnect);
      Descriptor socket = net::start_connect(net::Address({ip, first_hop(server_).port}), error);
      if (!socket) continue;
      error = await_connection(socket.get(), Clock::now() + share);
      if (error == 0) return socket;
    }
    reply_.was_dropped = error == ETIMEDOUT;
    reply_.fail(Failure::kConnect,
                at_first_hop(server_, files::lower_case(net::describe_error(error))));
    return {};
  }

  // Returns 0 or errno.
  int await_connection(int socket, TimePoint deadline) {
    net::Readiness writable(loop_, socket, net::Readiness::For::kWriting,
                            Callback::to<&Call::end_step>(this));
    writable.enable(true);
    if (await_step(deadline)) return net::connect_result(socket);
    return timed_out_ ? ETIMEDOUT : ECANCELED;
  }

  void handshake(Descriptor socket) {
    ServerVerifier verifier(server_, reply_);
    try {
      transport_.emplace(loop_, std::move(socket),
                         std::make_unique<tls::Engine>(verifier.make_context(), tls::kOfferHttp1,
                                                       server_.loop_guard));
    } catch (const Error& error) {
      return reply_.fail(Failure::kHandshake, error.what());
    }
    transport_->set_handler(*this);
    transport_->start_tls_client();
    if (await_step(deadline_) && transport_->is_open()) return;
    if (transport_->tls()->failed_on_loop_guard())
      reply_.fail(Failure::kKubefront, tls::kLoopProblem);
    reply_.fail(
        transport_->tls()->failed_on_policy() ? Failure::kOfferRefused : Failure::kHandshake,
        explain("the connection ended during the TLS handshake"));
  }

  void exchange() {
    const auto connection = http::make_client(loop_, *transport_, *this);
    stream_ = &connection->open_stream(*this);
    stream_->send_head(make_head(server_, request_), nullptr, request_.body.empty());
    if (!request_.body.empty()) {
      stream_->send_data(request_.body);
      stream_->send_end();
    }
    if (await_step(deadline_) && complete_) return;
    reply_.fail(Failure::kExchange, explain("the connection ended without a complete HTTP reply"));
  }

  std::string explain(const char* otherwise) const {
    const std::chrono::duration<double> waited = request_.timeout;
    if (interrupted()) return fmt::format("no answer within {:g}s", waited.count());
    const tls::Engine* tls = transport_->tls();
    const bool tls_failed = tls != nullptr && tls->state() == tls::Engine::State::kFailed;
    return tls_failed ? fmt::format("TLS: {}", tls->failure()) : otherwise;
  }

  // The transport, during the handshake.
  void on_secured() override { end_step(); }
  void on_bytes(std::string_view /*bytes*/) override {}
  void on_writable() override {}
  void on_error(int /*error*/, std::string_view /*reason*/) override { end_step(); }
  void on_end_of_input(bool /*clean*/) override {
    transport_->close();
    end_step();
  }

  // The connection, which closes whenever the stream fails or is reset.
  void on_capacity() override {}
  void on_heard() override {}
  void on_goaway() override {}
  void on_closed(std::string_view /*reason*/) override { end_step(); }

  // The stream.
  void on_head(http::Head& head, bool /*end*/) override {
    reply_.status = head.status;
    head.for_each(
        [&](const http::Field& field) { reply_.headers.emplace(field.name, field.value); });
  }

  void on_data(std::string_view bytes) override {
    stream_->grant(bytes.size());
    if (request_.on_data && reply_.status == 200) {
      complete_ = !request_.on_data(bytes);
    } else if (reply_.body.size() + bytes.size() > request_.max_reply_bytes) {
      reply_.fail(Failure::kExchange,
                  fmt::format("the reply is over {} bytes", request_.max_reply_bytes));
    } else {
      reply_.body += bytes;
    }
    if (complete_ || !reply_.answered()) stream_->reset();
  }

  void on_end() override {
    complete_ = true;
    end_step();
  }
  void on_drained() override {}
  void on_failure(http::Failure /*failure*/) override {}

  const Server& server_;
  const Request& request_;
  const std::stop_token& stop_;
  Reply& reply_;
  const TimePoint deadline_ = Clock::now() + request_.timeout;
  net::Loop loop_;
  std::optional<net::Transport> transport_;
  http::Stream* stream_ = nullptr;
  bool step_ended_ = false;
  bool timed_out_ = false;
  bool complete_ = false;  // the reply has ended, or its reader has had enough
};

}  // namespace

void Reply::fail(Failure step, std::string cause) {
  if (!answered()) return;
  failure = step;
  problem = std::move(cause);
}

Reply send(const Server& server, const Request& request, const std::stop_token& stop) {
  const Lookup found = look_up(first_hop(server).host);
  if (found.addresses.empty()) return {Failure::kLookup, at_first_hop(server, found.problem)};
  Reply reply;
  try {
    Call(server, request, stop, reply).run(found.addresses);
  } catch (const Error& error) {  // such as that no descriptor is left, or that the proxy refuses
    reply.fail(Failure::kConnect, error.what());
  }
  return reply;
}

Reply send(Descriptor socket, const Request& request) {
  Reply reply;
  Call({.address = {"localhost", 80}, .security = Security::kPlain}, request, {}, reply)
      .run(std::move(socket));
  return reply;
}

}  // namespace kubefront::client
