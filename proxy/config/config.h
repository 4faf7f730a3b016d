#pragma once

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "files/values.h"
#include "proxy/base/log.h"
#include "proxy/config/rule.h"
#include "tls/policy.h"

// Member names are the keys of the configuration file.
namespace kubefront::config {

using Duration = std::chrono::milliseconds;
using namespace std::chrono_literals;

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;

enum class Mode { kTerminate, kPassthrough };

inline const char* to_string(Mode mode) {
  return mode == Mode::kTerminate ? "terminate" : "passthrough";
}

enum class Balance { kAuto, kRequest, kConnection };

struct Health {
  std::string path = "/readyz";
  Duration interval = 1s;
  Duration timeout = 3s;  // above the 2 s that the apiserver's etcd checks may take
  size_t rise = 1;
  size_t fall = 2;
  Duration ping_interval = 250ms;
  Duration frozen_after = 1s;     // silence that moves reads and watches
  Duration dead_after = 8s;       // silence that closes every connection
  Duration evacuate_after = 10s;  // unready while another is ready: its watches move
  Duration slow_start = 10s;      // a returning backend's ramp to a full share; 0 for none
};

struct Timeouts {
  Duration connect = 3s;     // TCP and TLS to a backend
  Duration handshake = 10s;  // a client's PROXY header and TLS
  Duration request_head = 30s;
  Duration request_body = 60s;   // between two pieces, unless long-running
  Duration response = 75s;       // backend silence, unless long-running; above its own 60 s
  Duration client_idle = 2min;   // a connection with no request
  Duration keepalive = 30s;      // silence before a peer is probed; it is dropped at twice this
  Duration watch_resume = 10s;   // how long a watch waits for a backend to continue it
  Duration shutdown_delay = 0s;  // /readyz fails this long before we stop accepting
  Duration shutdown = 30s;       // for requests and tunnels, after SIGTERM
  Duration upgrade = 10min;      // for tunnels and log streams, after a binary upgrade
};

struct Limits {
  size_t header_bytes = 256 * kKiB;
  size_t url_bytes = 64 * kKiB;
  size_t certificate_chain_bytes = 64 * kKiB;
  size_t streams_per_connection = 1000;
  size_t connections = 50000;
  size_t connections_per_address = 25000;
  size_t handshakes = 10000;
  size_t resets_per_second = 100;           // of unanswered streams, per connection; bursts of 3 s
  size_t control_frames_per_second = 1000;  // per connection; bursts of 3 s
  size_t continuation_frames = 64;          // per header block
  size_t replay_body_bytes = 4 * kMiB;
  size_t replay_total_bytes = 64 * kMiB;
  size_t retries_per_second = 500;      // of requests that a backend may have seen; bursts of 4 s
  size_t watch_event_bytes = 8 * kMiB;  // larger ones are streamed, and reset at 8 times this
  size_t watch_moves_per_second = 2500;
  size_t buffered_bytes = 512 * kMiB;
};

// The apiserver's --requestheader-* flags, in lower case.
struct IdentityHeaders {
  std::string user = "x-remote-user";
  std::string group = "x-remote-group";
  std::string uid = "x-remote-uid";
  std::string extra_prefix = "x-remote-extra-";
  std::vector<std::string> strip;  // further names that clients may not send; `*` may end one

  bool operator==(const IdentityHeaders&) const = default;
};

// What clients may use, as far as the apiservers accept it too.
struct Tls {
  tls::Policy min_version = tls::Policy::everything();
  std::optional<tls::Policy> cipher_suites;
  std::optional<tls::Policy> curves;

  // As in the apiserver's flag, a list that names no suite of TLS 1.3 leaves them all.
  tls::Policy allowed() const {
    using tls::Policy;
    Policy suites = cipher_suites.value_or(Policy::tls12_suites());
    if ((suites & Policy::tls13_suites()).empty()) suites = suites | Policy::tls13_suites();
    return min_version & (suites | curves.value_or(Policy::curves()));
  }
};

struct Discovery {
  std::filesystem::path kubeconfig;  // if empty, the front-proxy certificate logs in
  std::filesystem::path cache;       // may be empty
};

struct Pods {
  std::filesystem::path kubeconfig;
  files::HostPort advertise;  // the host is an IP address
};

struct Config {
  std::vector<files::HostPort> listen{{"0.0.0.0", 6443}};  // hosts are IP addresses
  bool routed = false;  // the router opens `listen` and `metrics`, and hands their clients over
  Mode mode = Mode::kTerminate;
  std::vector<files::HostPort> backends;
  std::vector<files::HostPort> peers;
  std::filesystem::path pki;                                  // absolute; empty only in passthrough
  std::optional<files::HostPort> admin{{"127.0.0.1", 9443}};  // `off` for none
  std::optional<files::HostPort> metrics;   // serves only /healthz, /readyz and /metrics
  std::optional<files::HostPort> endpoint;  // the controlPlaneEndpoint
  size_t workers = 0;                       // 0: the CPUs this process may use
  Balance balance = Balance::kAuto;
  bool watch_resume = true;
  bool share_watches = true;
  bool retry_apply = false;
  bool review_tokens = true;
  bool queue_lists = true;
  bool renew_certificates = true;
  std::vector<Rule> rules;
  std::filesystem::path state_dir;  // absolute, or empty
  std::string backend_server_name = "kubernetes";
  Duration resolve_interval = 10s;
  std::vector<files::Cidr> proxy_protocol_from;
  std::optional<Discovery> discovery;
  std::optional<Pods> pods;
  Tls tls;
  Health health;
  Timeouts timeouts;
  Limits limits;
  IdentityHeaders identity_headers;
  log::Options log;
  std::filesystem::path file;  // no key: where these came from, absolute; empty for flags alone
  std::string file_digest;     // no key

  // As `join` sets it up: the apiservers and the peers are those that the cluster lists.
  bool follows_cluster_by_itself() const { return discovery && discovery->kubeconfig.empty(); }
  bool may_send_proxy_header(const std::string& ip) const {
    return std::ranges::any_of(proxy_protocol_from,
                               [&](const files::Cidr& network) { return network.contains(ip); });
  }
};

}  // namespace kubefront::config
