#include "proxy/config/load.h"

#include <fmt/core.h>

#include "files/text_file.h"
#include "proxy/config/keys.h"
#include "tests/files/refusal.h"

namespace kubefront::config {
namespace {

using Addresses = std::vector<files::HostPort>;
using Cases = std::initializer_list<std::pair<const char*, const char*>>;

Config from(const std::string& text) {
  return parse(text, {.config = "/etc/kf/k.yaml"});
}

// `text` starts on line 1.
Config with(const std::string& text) {
  return from(text + "\nbackends: cp1\npki: /pki\n");
}

TEST(Load, ReadsEveryKindOfValue) {
  const Config config = from(R"(
x-fast: &fast {interval: 100ms, rise: 9}
listen: ["0.0.0.0:443", "[::]:443"]
mode: PassThrough
backends:
  - https://CP1:6443/
  - fd00::1
pki: ./pki/
admin: off
metrics: :9100
endpoint: api.example.com
workers: "2"
balance: connection
watch_resume: no
proxy_protocol_from: 10.0.0.0/8, ::1
discovery: {kubeconfig: ../node.conf, cache: /var/lib/kf/cache}
health: {<<: *fast, rise: 3}
timeouts: {response: 1m30s}
limits: {header_bytes: 64KiB, connections: 1_000}
identity_headers: {user: X-User, strip: [X-Auth-*]}
log: {level: WARN, format: json, access: access.log}
)");
  EXPECT_EQ(config.listen, (Addresses{{"0.0.0.0", 443}, {"::", 443}}));
  EXPECT_EQ(config.mode, Mode::kPassthrough);
  EXPECT_EQ(config.backends, (Addresses{{"cp1", 6443}, {"fd00::1", 6443}}));
  EXPECT_EQ(config.pki.string(), "/etc/kf/pki");
  EXPECT_FALSE(config.admin);
  EXPECT_EQ(config.metrics, (files::HostPort{"0.0.0.0", 9100}));
  EXPECT_EQ(config.endpoint, (files::HostPort{"api.example.com", 6443}));
  EXPECT_EQ(config.workers, 2);
  EXPECT_EQ(config.balance, Balance::kConnection);
  EXPECT_FALSE(config.watch_resume);
  EXPECT_EQ(config.proxy_protocol_from.size(), 2);
  EXPECT_EQ(config.discovery.value_or(Discovery{}).kubeconfig.string(), "/etc/kf/../node.conf");
  EXPECT_EQ(config.health.interval, 100ms);
  EXPECT_EQ(config.health.rise, 3);
  EXPECT_EQ(config.health.fall, Health().fall);
  EXPECT_EQ(config.timeouts.response, 90s);
  EXPECT_EQ(config.limits.header_bytes, 65536);
  EXPECT_EQ(config.limits.connections, 1000);
  EXPECT_EQ(config.identity_headers.user, "x-user");
  EXPECT_EQ(config.identity_headers.strip, std::vector<std::string>{"x-auth-*"});
  EXPECT_EQ(config.log,
            (log::Options{log::Level::kWarning, log::Format::kJson, "/etc/kf/access.log"}));
}

TEST(Load, CompletesShortAddresses) {
  for (const auto& [text, expected] : Cases{{"8443", "0.0.0.0:8443"},
                                            {":8443", "0.0.0.0:8443"},
                                            {"'*:8443'", "0.0.0.0:8443"},
                                            {"localhost", "127.0.0.1:6443"},
                                            {"::1", "[::1]:6443"}}) {
    EXPECT_EQ(with(fmt::format("listen: {}", text)).listen.at(0).to_string(), expected);
  }
  EXPECT_EQ(with("admin: 9000").admin, (files::HostPort{"127.0.0.1", 9000}));
  EXPECT_FALSE(with("health:\ndiscovery:\nproxy_protocol_from:").discovery);
}

TEST(Load, FlagsReplaceTheFile) {
  const Config config =
      parse("backends: [a, b]\nlisten: :1\nworkers: 8\npki: /pki",
            {.config = "/k.yaml", .backends = {"c,d", "e:1"}, .pki = "pki", .workers = "auto"});
  EXPECT_EQ(config.backends, (Addresses{{"c", 6443}, {"d", 6443}, {"e", 1}}));
  EXPECT_EQ(config.listen, (Addresses{{"0.0.0.0", 1}}));
  EXPECT_EQ(config.pki, std::filesystem::current_path() / "pki");
  EXPECT_EQ(config.workers, 0);
  EXPECT_EQ(load({.backends = {"a"}, .mode = "passthrough"}).mode, Mode::kPassthrough);
  EXPECT_TRUE(refuses("--workers: \"x\" is not", [] { load({.workers = "x"}); }));
  EXPECT_TRUE(refuses("--backend cp1:6443", [] { load({}); }));
  EXPECT_TRUE(refuses("certs issue", [] { load({.backends = {"a"}}); }));
}

TEST(Load, SuggestsTheNearestKey) {
  for (const auto& test :
       Cases{{"backend: a", "k.yaml:1: unknown key \"backend\"; did you mean \"backends\"?"},
             {"Mode: a", "\"mode\"?"},
             {"watchResume: 1", "\"watch_resume\"?"},
             {"helth: {}", "\"health\"?"},
             {"health_check: {}", "\"health\"?"},
             {"servers: a", "\"backends\"?"},
             {"listen_address: a", "\"listen\"?"},
             {"health:\n  intervall: 1s",
              "k.yaml:2: unknown key \"health.intervall\"; did you mean \"health.interval\""},
             {"health:\nrise: 1", "\"health.rise\" (rise indented under health)?"},
             {"health.rise: 1", "(rise indented under health)"},
             {"log:\n  workers: 1", "\"workers\" (not indented)?"},
             {"limits: {max_connections: 1}", "\"limits.connections\""},
             {"apiVersion: v1", "not a kubefront config"}}) {
    EXPECT_TRUE(refuses(test.second, [&] { with(test.first); }));
  }
}

TEST(Load, NamesTheLineAndCauseOfABadValue) {
  for (const auto& test :
       Cases{{"\nmode: tcp", "k.yaml:2: mode: \"tcp\" is not one of terminate, passthrough"},
             {"listen:\n- :1\n- cp1", "k.yaml:3: listen: \"cp1\" is not an IP address"},
             {"listen:\n- 0.0.0.0: 1", "k.yaml:2: listen: expected one value"},
             {"listen: [::]:6443", "in quotes"},
             {"workers: [1]", "not a list"},
             {"workers:", "k.yaml:1: workers: a value is missing"},
             {"workers: 5000", "from 0 to 1024"},
             {"health: {timeout: 3}", "health.timeout: \"3\" is not a duration"},
             {"health: {timeout: 0s}", "from 1ms to 30d"},
             {"health: {path: \"/a\\r\\nb: c\"}", "not a URL path"},
             {"health: fast", "under health must be lines of `key: value`"},
             {"limits: {header_bytes: 64}", "from 1KiB to 16MiB"},
             {"backend_server_name: a:1", "no port"},
             {"log: {access: ~/log}", "full path"},
             {"identity_headers: {user: 'a b'}", "not a header name"},
             {"identity_headers: {user: Authorization}", "authorization header"},
             {"identity_headers: {strip: ['con*']}", "connection header"},
             {"identity_headers: {strip: ['*']}", "not a header name"},
             {"mode: terminate\n---", "k.yaml:3: a second YAML document"}}) {
    EXPECT_TRUE(refuses(test.second, [&] { with(test.first); }));
  }
  for (const auto& test :
       Cases{{"", "k.yaml: no backends"},
             {"\nbackends: []", "k.yaml:2: backends: no backends"},
             {"backends:cp1", "space after each colon"},
             {"backends: [cp1, 'CP1:6443']", "cp1:6443 is given twice"},
             {"backends: [cp1 10.0.0.1:6443 check backup]", "is not one address"},
             {"backends: server cp1 cp1 check", "is not one address"},
             {"backends: [cp1]\npeers: [lb1 10.0.0.1]", "is not one address"},
             {"backends: [cp1]\nmode: passthrough\npeers: [lb1]", "remove `peers`"},
             {"backends: http://cp1", "uses TLS"},
             {"backends: 0.0.0.0", "names no host"}}) {
    EXPECT_TRUE(refuses(test.second, [&] { from(test.first); }));
  }
}

TEST(Load, RefusesValuesThatContradictEachOther) {
  for (const auto& test :
       Cases{{"listen: []", "give an address"},
             {"listen: 9443", "k.yaml:1: listen: admin address 127.0.0.1:9443 clashes"},
             {"listen: [':1', '10.0.0.1:1']", "clashes"},
             {"health: {ping_interval: 1s}",
              "health.ping_interval: frozen_after (1s) must be longer"},
             {"health: {frozen_after: 9s}", "dead_after (8s) must be at least"},
             {"limits: {connections_per_address: 60000}", "limits.connections (50000)"},
             {"mode: passthrough\ndiscovery: {cache: a}", "needs `kubeconfig`"},
             {"discovery: {cache: a, kubeconfig: ./a}", "overwrite the kubeconfig"},
             {"identity_headers: {group: x-remote-user}", "must differ"},
             {"identity_headers: {extra_prefix: x-remote-}", "may not start with"}}) {
    EXPECT_TRUE(refuses(test.second, [&] { with(test.first); }));
  }
  EXPECT_TRUE(refuses("such as 10.0.0.1:8443",
                      [] { from("listen: 10.0.0.1\nbackends: 10.0.0.1\npki: p"); }));
}

TEST(Load, RefusesAnAddressThatPodsCannotUse) {
  for (const auto& test : Cases{{"api.example.com:6443", "not an IP address with a port"},
                                {"10.0.0.5", "not an IP address with a port"},
                                {"0.0.0.0:6443", "pods cannot reach"},
                                {"127.0.0.2:6443", "pods cannot reach"},
                                {"[::1]:6443", "pods cannot reach"},
                                {"[fe80::1]:6443", "pods cannot reach"}}) {
    const std::string text = fmt::format("pods: {{kubeconfig: a, advertise: '{}'}}", test.first);
    EXPECT_TRUE(refuses(test.second, [&] { with(text); }));
  }
  EXPECT_TRUE(refuses("needs `advertise`", [] { with("pods: {kubeconfig: a}"); }));
  EXPECT_TRUE(refuses("needs `kubeconfig`", [] { with("pods: {advertise: 10.0.0.5:1}"); }));
  EXPECT_TRUE(refuses("is a backend", [] {
    from("pods: {kubeconfig: a, advertise: 10.0.0.5:6443}\nbackends: 10.0.0.5\npki: p");
  }));
}

TEST(Manual, HasARowForEveryKey) {
  const std::string manual = files::read_text(KUBEFRONT_SOURCE_DIR "/docs/configuration.md");
  for (const Key& key : all_keys()) {
    EXPECT_NE(manual.find(fmt::format("\n| `{}` |", key.name)), std::string::npos) << key.name;
  }
}

}  // namespace
}  // namespace kubefront::config
