#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "files/values.h"
#include "proxy/base/descriptor.h"
#include "proxy/client/forward_proxy.h"
#include "tls/loop_guard.h"
#include "tls/pki.h"
#include "tls/policy.h"

// A blocking HTTP/1.1 client for commands and background threads: one connection per request.
namespace kubefront::client {

struct Credentials {
  std::shared_ptr<const tls::KeyPair> certificate;
  std::string token;
  std::multimap<std::string, std::string> headers;  // of a password or an impersonation
};

enum class Security {
  kVerifiedTls,
  kUnverifiedTls,
  kPlain,
};

struct Server {
  files::HostPort address;
  Security security = Security::kVerifiedTls;
  std::string name;  // what its certificate must name; the address's host if empty
  std::shared_ptr<const std::vector<tls::CertificatePtr>> cas;  // the system's if null
  Credentials credentials;
  std::string path_prefix;  // of a gateway that serves several clusters
  std::optional<ForwardProxy> proxy;
  tls::LoopGuard loop_guard = tls::LoopGuard::kNone;
  tls::Policy offer = tls::Policy::everything();
};

struct Request {
  std::string method = "GET";
  std::string path;                                 // with its query; if empty, only TLS is set up
  std::multimap<std::string, std::string> headers;  // no value may hold a line break
  std::string body;
  std::chrono::milliseconds timeout = std::chrono::seconds(10);  // for all but the name's lookup
  size_t max_reply_bytes = size_t{8} << 20;
  // If set, takes a 200's body in pieces in place of Reply::body, until it returns false.
  std::function<bool(std::string_view)> on_data;
};

// The step at which no reply came.
enum class Failure {
  kNone,
  kLookup,
  kConnect,
  kHandshake,
  kOfferRefused,  // the server accepts no version, cipher suite or curve of the offer
  kUntrusted,
  kWrongName,
  kKubefront,
  kExchange
};

struct Reply {
  Failure failure = Failure::kNone;
  std::string problem;       // the failure in words, such as "connection refused"
  bool was_dropped = false;  // with kConnect: nothing came back, not even a refusal
  int status = 0;
  std::map<std::string, std::string> headers;  // names in lower case
  std::string body;
  std::vector<tls::CertificatePtr> peer_chain;  // leaf first; also when it was refused
  std::vector<std::string> client_ca_names;     // the subjects of the CAs whose clients it asks for

  // Keeps an earlier failure, since the first cause is the real one.
  void fail(Failure step, std::string cause);
  bool answered() const { return failure == Failure::kNone; }
  bool succeeded() const { return answered() && status >= 200 && status < 300; }
};

// Network failures come back in the Reply. `stop` ends the wait early.
Reply send(const Server& server, const Request& request, const std::stop_token& stop = {});
// Plain HTTP, on a socket that is connected already.
Reply send(Descriptor socket, const Request& request);

}  // namespace kubefront::client
