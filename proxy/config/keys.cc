#include "proxy/config/keys.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "files/error.h"
#include "files/strings.h"

namespace kubefront::config {
namespace {

constexpr Duration kLongest = 30 * 24h;
constexpr size_t kMost = 10'000'000;
constexpr size_t kGiB = 1024 * kMiB;

Duration positive(const Value& value) {
  return value.duration(1ms, kLongest);
}

Duration zero_or_more(const Value& value) {
  return value.duration(0ms, kLongest);
}

void add_host(std::vector<files::HostPort>& hosts, const Value& value) {
  files::HostPort address = value.remote_address();
  if (std::ranges::count(hosts, address) != 0) {
    throw Error(fmt::format("{} is given twice", address.to_string()));
  }
  hosts.push_back(std::move(address));
}

std::optional<files::HostPort> side_listener(const Value& value, uint16_t usual_port) {
  if (value.is_off()) return std::nullopt;
  return value.local_address({"127.0.0.1", usual_port});
}

size_t workers(const Value& value) {
  return files::lower_case(value.text) == "auto" ? 0 : value.count(0, 1024);
}

std::string server_name(const Value& value) {
  std::string name = value.remote_address().host;
  if (name != files::lower_case(value.text)) throw Error("write the name alone, with no port");
  return name;
}

Discovery& discovery(Config& config) {
  return config.discovery ? *config.discovery : config.discovery.emplace();
}

Pods& pods(Config& config) {
  return config.pods ? *config.pods : config.pods.emplace();
}

// An EndpointSlice takes no other kind of address.
files::HostPort advertised_address(const Value& value) {
  files::HostPort address = files::parse_host_port(value.text, 0);
  if (!address.is_ip() || address.port == 0) {
    throw Error(fmt::format("{} is not an IP address with a port, such as 10.0.0.5:6443",
                            files::quote(value.text)));
  }
  for (const char* network : {"0.0.0.0", "127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/4", "::/127",
                              "fe80::/10", "ff00::/8"}) {
    if (!files::parse_cidr(network).contains(address.host)) continue;
    throw Error(fmt::format("pods cannot reach {}; write an address that every node can reach",
                            address.host));
  }
  return address;
}

// Overwriting or stripping one of these would break requests, or hand a client's value to the
// apiserver as an identity.
void refuse_reserved_header(std::string_view name, bool is_prefix) {
  for (const std::string_view reserved :
       {"authorization", "host", "connection", "upgrade", "content-length", "content-type",
        "transfer-encoding", "accept", "user-agent", "x-forwarded-for"}) {
    if (is_prefix ? reserved.starts_with(name) : reserved == name) {
      throw Error(fmt::format("this covers the {} header, which requests need", reserved));
    }
  }
}

std::string identity_header(const Value& value, bool is_prefix = false) {
  std::string name = value.header_name();
  refuse_reserved_header(name, is_prefix);
  return name;
}

std::string stripped_header(const Value& value) {
  if (value.text.size() < 2 || !value.text.ends_with('*')) return identity_header(value);
  return identity_header({value.text.substr(0, value.text.size() - 1), {}}, true) + '*';
}

log::Level log_level(const Value& value) {
  if (files::lower_case(value.text) == "warn") return log::Level::kWarning;
  return static_cast<log::Level>(value.one_of({"debug", "info", "warning", "error"}));
}

std::string access_log(const Value& value) {
  std::string word = files::lower_case(value.text);
  if (value.is_off()) return {};
  if (word == "true" || word == "on" || word == "yes") return "stderr";
  if (word == "stderr" || word == "stdout") return word;
  return value.path();
}

void add_to(std::optional<tls::Policy>& list, tls::Policy item) {
  list = list.value_or(tls::Policy()) | item;
}

// A key has the name of its member. `reader` is an expression of `v`, the Value.
#define KEY(member, reader)                                          \
  Key {                                                              \
#member, [](Config & c, const Value& v) { c.member = (reader); } \
  }
#define LIST_KEY(member, reader)                                                                   \
  Key {                                                                                            \
#member, [](Config & c,                                                                        \
                const Value& v) { c.member.push_back(reader); },                                   \
                                                              [](Config & c) { c.member.clear(); } \
  }

constexpr std::array kKeys{
    LIST_KEY(listen, v.local_address({"0.0.0.0", 6443})),
    KEY(routed, files::parse_bool(v.text)),
    KEY(mode, static_cast<Mode>(v.one_of({"terminate", "passthrough"}))),
    Key{"backends", [](Config& c, const Value& v) { add_host(c.backends, v); },
        [](Config& c) { c.backends.clear(); }},
    Key{"peers", [](Config& c, const Value& v) { add_host(c.peers, v); },
        [](Config& c) { c.peers.clear(); }},
    KEY(pki, v.path()),
    KEY(admin, side_listener(v, 9443)),
    KEY(metrics, side_listener(v, 9444)),
    KEY(endpoint, v.remote_address()),
    KEY(workers, workers(v)),
    KEY(balance, static_cast<Balance>(v.one_of({"auto", "request", "connection"}))),
    KEY(watch_resume, files::parse_bool(v.text)),
    KEY(share_watches, files::parse_bool(v.text)),
    KEY(retry_apply, files::parse_bool(v.text)),
    KEY(review_tokens, files::parse_bool(v.text)),
    KEY(queue_lists, files::parse_bool(v.text)),
    KEY(renew_certificates, files::parse_bool(v.text)),
    KEY(state_dir, v.path()),
    KEY(backend_server_name, server_name(v)),
    KEY(resolve_interval, v.duration(10ms, kLongest)),
    LIST_KEY(proxy_protocol_from, files::parse_cidr(v.text)),

    Key{"discovery.kubeconfig",
        [](Config& c, const Value& v) { discovery(c).kubeconfig = v.path(); }},
    Key{"discovery.cache", [](Config& c, const Value& v) { discovery(c).cache = v.path(); }},
    Key{"pods.kubeconfig", [](Config& c, const Value& v) { pods(c).kubeconfig = v.path(); }},
    Key{"pods.advertise",
        [](Config& c, const Value& v) { pods(c).advertise = advertised_address(v); }},

    KEY(tls.min_version, tls::Policy::from_min_version(v.text)),
    Key{"tls.cipher_suites",
        [](Config& c, const Value& v) {
          add_to(c.tls.cipher_suites, tls::Policy::from_cipher_suite(v.text));
        },
        [](Config& c) { c.tls.cipher_suites.reset(); }},
    Key{"tls.curves",
        [](Config& c, const Value& v) { add_to(c.tls.curves, tls::Policy::from_curve(v.text)); },
        [](Config& c) { c.tls.curves.reset(); }},

    KEY(health.path, v.url_path()),
    KEY(health.interval, v.duration(10ms, kLongest)),
    KEY(health.timeout, positive(v)),
    KEY(health.rise, v.count(1, 1000)),
    KEY(health.fall, v.count(1, 1000)),
    KEY(health.ping_interval, v.duration(10ms, kLongest)),
    KEY(health.frozen_after, positive(v)),
    KEY(health.dead_after, positive(v)),
    KEY(health.evacuate_after, positive(v)),
    KEY(health.slow_start, zero_or_more(v)),

    KEY(timeouts.connect, positive(v)),
    KEY(timeouts.handshake, positive(v)),
    KEY(timeouts.request_head, positive(v)),
    KEY(timeouts.request_body, positive(v)),
    KEY(timeouts.response, positive(v)),
    KEY(timeouts.client_idle, positive(v)),
    KEY(timeouts.keepalive, positive(v)),
    KEY(timeouts.watch_resume, positive(v)),
    KEY(timeouts.shutdown_delay, zero_or_more(v)),
    KEY(timeouts.shutdown, zero_or_more(v)),
    KEY(timeouts.upgrade, zero_or_more(v)),

    KEY(limits.header_bytes, v.size(kKiB, 16 * kMiB)),
    KEY(limits.url_bytes, v.size(256, 16 * kMiB)),
    KEY(limits.certificate_chain_bytes, v.size(kKiB, 16 * kMiB)),
    KEY(limits.streams_per_connection, v.count(1, 100'000)),
    KEY(limits.connections, v.count(1, kMost)),
    KEY(limits.connections_per_address, v.count(1, kMost)),
    KEY(limits.handshakes, v.count(1, kMost)),
    KEY(limits.resets_per_second, v.count(1, kMost)),
    KEY(limits.control_frames_per_second, v.count(1, kMost)),
    KEY(limits.continuation_frames, v.count(1, 100'000)),
    KEY(limits.replay_body_bytes, v.size(0, kGiB)),
    KEY(limits.replay_total_bytes, v.size(0, 64 * kGiB)),
    KEY(limits.retries_per_second, v.count(0, kMost)),
    KEY(limits.watch_event_bytes, v.size(kKiB, 256 * kMiB)),
    KEY(limits.watch_moves_per_second, v.count(1, kMost)),
    KEY(limits.buffered_bytes, v.size(kMiB, 1024 * kGiB)),

    KEY(identity_headers.user, identity_header(v)),
    KEY(identity_headers.group, identity_header(v)),
    KEY(identity_headers.uid, identity_header(v)),
    KEY(identity_headers.extra_prefix, identity_header(v, true)),
    LIST_KEY(identity_headers.strip, stripped_header(v)),

    KEY(log.level, log_level(v)),
    KEY(log.format, static_cast<log::Format>(v.one_of({"text", "json"}))),
    KEY(log.access, access_log(v)),
};

#undef KEY
#undef LIST_KEY

}  // namespace

std::span<const Key> all_keys() {
  return kKeys;
}

const Key* find_key(std::string_view name) {
  for (const Key& key : kKeys) {
    if (key.name == name) return &key;
  }
  return nullptr;
}

bool is_section(std::string_view name) {
  const std::string prefix = fmt::format("{}.", name);
  return std::any_of(kKeys.begin(), kKeys.end(),
                     [&](const Key& key) { return key.name.starts_with(prefix); });
}

}  // namespace kubefront::config
