#include "proxy/config/cross_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "files/error.h"

namespace kubefront::config {
namespace {

bool is_wildcard(const files::HostPort& address) {
  return address.host == "0.0.0.0" || address.host == "::";
}

bool overlap(const files::HostPort& one, const files::HostPort& other) {
  const bool same_family =
      (one.host.find(':') == std::string::npos) == (other.host.find(':') == std::string::npos);
  return one.port == other.port &&
         (one.host == other.host || (same_family && (is_wildcard(one) || is_wildcard(other))));
}

class CrossCheck {
 public:
  CrossCheck(const Config& config, const Places& places, const std::string& file)
      : config_(config), places_(places), file_(file) {}

  void required_keys() const {
    if (config_.backends.empty()) {
      refuse({"backends"},
             "no backends are given; list the apiservers, as in `backends: [cp1:6443, cp2:6443]` "
             "or with --backend cp1:6443");
    }
    if (config_.listen.empty()) refuse({"listen"}, "give an address, such as 0.0.0.0:6443");
    if (config_.mode == Mode::kTerminate && config_.pki.empty()) {
      refuse({},
             "terminate mode needs certificates; set `pki` or --pki to the folder that "
             "`kubefront certs issue` wrote, or choose passthrough mode");
    }
    if (config_.follows_cluster_by_itself() && config_.mode == Mode::kPassthrough) {
      refuse({"discovery.cache"}, "in passthrough mode, discovery also needs `kubeconfig`");
    }
    if (config_.discovery && config_.discovery->kubeconfig == config_.discovery->cache) {
      refuse({"discovery.cache"}, "this would overwrite the kubeconfig; name another file");
    }
  }

  void routed() const {
    if (!config_.routed) return;
    if (!config_.endpoint)
      refuse({"routed"}, "the router finds a cluster by its name; set `endpoint` too");
    if (config_.state_dir.empty())
      refuse({"routed"}, "the router reaches an instance in its `state_dir`; set that too");
  }

  void peers() const {
    if (config_.mode == Mode::kTerminate || config_.peers.empty()) return;
    refuse({"peers"},
           "in passthrough mode a peer would be passed on to an apiserver; remove `peers`, or use "
           "`mode: terminate`");
  }

  void pods() const {
    if (!config_.pods) return;
    const auto& [kubeconfig, advertise] = *config_.pods;
    if (kubeconfig.empty()) refuse({"pods.advertise"}, "pods also needs `kubeconfig`");
    if (advertise.host.empty()) {
      refuse({"pods.kubeconfig"},
             "pods also needs `advertise`, the IP address and port at which pods reach kubefront");
    }
    if (std::ranges::count(config_.backends, advertise) != 0) {
      refuse({"pods.advertise"},
             fmt::format("{} is a backend; write kubefront's own address and port",
                         advertise.to_string()));
    }
    if (config_.discovery && config_.discovery->cache == kubeconfig) {
      refuse({"discovery.cache"}, "this would overwrite pods.kubeconfig; name another file");
    }
  }

  void listeners() const {
    std::vector<std::pair<std::string_view, files::HostPort>> bound;
    for (const files::HostPort& address : config_.listen) bound.emplace_back("listen", address);
    if (config_.admin) bound.emplace_back("admin", *config_.admin);
    if (config_.metrics) bound.emplace_back("metrics", *config_.metrics);
    for (auto later = bound.begin(); later != bound.end(); ++later) {
      for (auto earlier = bound.begin(); earlier != later; ++earlier) {
        if (!overlap(earlier->second, later->second)) continue;
        refuse({later->first, earlier->first},
               fmt::format("{} address {} clashes with {} address {}; give each its own port",
                           later->first, later->second.to_string(), earlier->first,
                           earlier->second.to_string()));
      }
    }
  }

  void no_loop() const {
    for (const files::HostPort& address : config_.listen) {
      if (std::count(config_.backends.begin(), config_.backends.end(), address) == 0) continue;
      refuse({"listen", "backends"},
             fmt::format("{} is also a backend, so that port is in use by the local apiserver; "
                         "listen on another port, such as {}",
                         address.to_string(), files::HostPort{address.host, 8443}.to_string()));
    }
  }

  void tls_keys() const {
    const Tls& keys = config_.tls;
    if (keys.cipher_suites && keys.cipher_suites->empty()) {
      refuse({"tls.cipher_suites"},
             "kubefront has none of these; add an ECDHE suite with AES_GCM or CHACHA20_POLY1305");
    }
    if (keys.curves && keys.curves->empty()) {
      refuse({"tls.curves"}, "this build's OpenSSL has none of these; add X25519 or P-256");
    }
    if (config_.mode == Mode::kPassthrough && keys.allowed() != tls::Policy::everything()) {
      refuse({"tls.min_version", "tls.cipher_suites", "tls.curves"},
             "passthrough mode leaves TLS to the apiservers; set their flags, and remove `tls`");
    }
  }

  void health() const {
    const Health& health = config_.health;
    if (health.frozen_after <= health.ping_interval) {
      refuse({"health.frozen_after", "health.ping_interval"},
             fmt::format("frozen_after ({}) must be longer than ping_interval ({}), or a healthy "
                         "backend would look frozen between two PINGs",
                         files::format_duration(health.frozen_after),
                         files::format_duration(health.ping_interval)));
    }
    if (health.dead_after < health.frozen_after) {
      refuse({"health.dead_after", "health.frozen_after"},
             fmt::format("dead_after ({}) must be at least frozen_after ({})",
                         files::format_duration(health.dead_after),
                         files::format_duration(health.frozen_after)));
    }
  }

  void limits() const {
    const Limits& limits = config_.limits;
    at_most("limits.connections_per_address", limits.connections_per_address, "limits.connections",
            limits.connections);
    at_most("limits.replay_total_bytes", limits.replay_total_bytes, "limits.buffered_bytes",
            limits.buffered_bytes);
  }

  void identity_headers() const {
    const IdentityHeaders& headers = config_.identity_headers;
    const std::array<std::pair<std::string_view, std::string_view>, 3> names{
        {{"identity_headers.user", headers.user},
         {"identity_headers.group", headers.group},
         {"identity_headers.uid", headers.uid}}};
    for (const auto& [key, name] : names) {
      if (name.starts_with(headers.extra_prefix)) {
        refuse({"identity_headers.extra_prefix", key},
               fmt::format("the header {} may not start with extra_prefix", name));
      }
      for (const auto& [other_key, other_name] : names) {
        if (key == other_key || name != other_name) continue;
        refuse({key, other_key}, fmt::format("{} and {} must differ", key, other_key));
      }
    }
  }

 private:
  // Lowering the whole alone is fine: it caps the part, whose default need not follow.
  void at_most(std::string_view part, size_t part_value, std::string_view whole,
               size_t whole_value) const {
    if (places_.contains(part) && part_value > whole_value) {
      refuse({part}, fmt::format("{} is more than {} ({}); raise that too", part_value, whole,
                                 whole_value));
    }
  }

  // Blames the first of `keys` that was set.
  [[noreturn]] void refuse(std::initializer_list<std::string_view> keys,
                           const std::string& cause) const {
    for (const std::string_view key : keys) {
      if (places_.contains(key)) throw Error(fmt::format("{}: {}", places_.at(key), cause));
    }
    throw Error(file_.empty() ? cause : fmt::format("{}: {}", file_, cause));
  }

  const Config& config_;
  const Places& places_;
  const std::string& file_;
};

}  // namespace

void cross_check(const Config& config, const Places& places, const std::string& file) {
  const CrossCheck check(config, places, file);
  check.required_keys();
  check.routed();
  check.peers();
  check.pods();
  check.listeners();
  check.no_loop();
  check.tls_keys();
  check.health();
  check.limits();
  check.identity_headers();
}

}  // namespace kubefront::config
