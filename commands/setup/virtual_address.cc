#include "commands/setup/virtual_address.h"

#include <fmt/core.h>
#include <ifaddrs.h>
#include <unistd.h>

#include <bit>
#include <cstring>
#include <regex>

#include "files/error.h"
#include "files/text_file.h"
#include "proxy/client/http.h"
#include "proxy/net/address.h"
#include "setup_templates.h"
#include "tls/digest.h"

namespace kubefront::setup {
namespace {

constexpr const char* kConfigFile = "/etc/kubefront/keepalived.conf";

net::Address address_of(const sockaddr* raw) {
  net::Address address;
  std::memcpy(address.raw(), raw,
              raw->sa_family == AF_INET6 ? sizeof(sockaddr_in6) : sizeof(sockaddr_in));
  return address;
}

bool is_on_network_of(const ifaddrs& own, const std::string& ip) {
  if (own.ifa_addr == nullptr || own.ifa_netmask == nullptr) return false;
  const sa_family_t family = own.ifa_addr->sa_family;
  if (family != AF_INET && family != AF_INET6) return false;
  files::Cidr network{
      .network = files::parse_ip(address_of(own.ifa_addr).ip()).value_or(files::IpAddress())};
  files::IpAddress mask =
      files::parse_ip(address_of(own.ifa_netmask).ip()).value_or(files::IpAddress());
  constexpr size_t kBeforeIpv4 = 12;
  if (family == AF_INET) std::fill_n(mask.begin(), kBeforeIpv4, 0xff);
  for (size_t i = 0; i < mask.size(); ++i) {
    network.network[i] &= mask[i];
    network.prefix_bits += std::popcount(mask[i]);
  }
  return network.contains(ip);
}

bool is_installed(const std::string& program) {
  return std::ranges::any_of(
      std::array{"/usr/local/sbin/", "/usr/local/bin/", "/usr/sbin/", "/usr/bin/", "/sbin/"},
      [&](const char* folder) { return access((folder + program).c_str(), X_OK) == 0; });
}

std::string keepalived_config(const std::string& ip, const std::string& interface,
                              const files::HostPort& checked) {
  constexpr int kRouterIds = 255;
  std::string text(templates::keepalived_conf);
  const auto set = [&text](const char* pattern, const std::string& value) {
    text = std::regex_replace(text, std::regex(pattern), value);
  };
  text.erase(0, text.find("global_defs"));
  set(R"(interface eth0)", "interface " + interface);
  // Every host must choose the same, and two clusters on one network should not.
  set(R"(virtual_router_id \d+)",
      fmt::format("virtual_router_id {}", 1 + tls::sha256(ip)[0] % kRouterIds));
  set(R"(10\.0\.0\.10/32)", ip + (ip.find(':') != std::string::npos ? "/128" : "/32"));
  set(R"(127\.0\.0\.1:9444)", checked.to_string());
  set(R"(127\.0\.0\.1/9444)", fmt::format("{}/{}", checked.host, checked.port));
  return text;
}

// An apiserver has its port on every address, so only the kernel can give us that of one address.
std::string redirect_rules(const std::string& ip, uint16_t from, uint16_t to) {
  const char* family = ip.find(':') != std::string::npos ? "ip6" : "ip";
  const std::string rule =
      fmt::format("{0} daddr {1} fib daddr type local tcp dport {2} tcp flags syn dnat to {3}",
                  family, ip, from, files::HostPort{ip, to}.to_string());
  return fmt::format(
      "# While this host has the virtual address, its port {1} leads to kubefront.\n"
      "add table {0} kubefront\n"
      "flush table {0} kubefront\n"
      "table {0} kubefront {{\n"
      "    chain prerouting {{\n        type nat hook prerouting priority -110\n        {2}\n    "
      "}}\n"
      "    chain output {{\n        type nat hook output priority -110\n        {2}\n    }}\n"
      "}}\n",
      family, from, rule);
}

}  // namespace

bool has_other_virtual_address(const Target& target, const std::string& virtual_ip) {
  const std::filesystem::path file = target / kConfigFile;
  return tls::is_present(file) &&
         files::read_text(file).find(" " + virtual_ip + "/") == std::string::npos;
}

std::string interface_for(const Target& target, const std::string& virtual_ip) {
  if (const std::filesystem::path file = target / kConfigFile; tls::is_present(file)) {
    const std::string text = files::read_text(file);
    std::smatch found;
    if (text.find(virtual_ip + "/") != std::string::npos &&
        std::regex_search(text, found, std::regex(R"(\n *interface +([\w.-]+))")))
      return found[1];
  }
  ifaddrs* first = nullptr;
  getifaddrs(&first);
  const tls::Handle<ifaddrs, freeifaddrs> list(first);
  for (const ifaddrs* each = list.get(); each != nullptr; each = each->ifa_next) {
    if (is_on_network_of(*each, virtual_ip))
      return {each->ifa_name, std::strcspn(each->ifa_name, ":")};
  }
  throw Error(fmt::format(
      "no network of this host has the virtual address {}; name its interface with --interface",
      virtual_ip));
}

void require_keepalived(bool with_redirect) {
  if (is_installed("keepalived") && is_installed("curl") && (!with_redirect || is_installed("nft")))
    return;
  throw Error(
      "a virtual address needs keepalived, nftables and curl; install those packages, and run this "
      "again");
}

bool write_keepalived_files(const Target& target, const JoinFile& file,
                            const config::Config& config, const std::string& interface,
                            Changes& changes) {
  const std::string& ip = file.site.virtual_ip;
  const std::optional<files::HostPort> checked = config.metrics ? config.metrics : config.admin;
  if (!checked)
    throw Error(fmt::format("keepalived has nothing to check; set `metrics: 127.0.0.1:9444` in {}",
                            config.file.string()));
  const size_t before = changes.made.size();
  write_unless_edited(target / kConfigFile,
                      keepalived_config(ip, interface, checked->on_this_host()), changes);
  const uint16_t port = files::parse_host_port(file.site.endpoint).port;
  if (std::ranges::count(config.listen, port, &files::HostPort::port) == 0)
    write_unless_edited(target / "/etc/kubefront/redirect.nft",
                        redirect_rules(ip, port, config.listen.front().port), changes);
  return changes.made.size() != before;
}

bool is_held_by_another(const files::HostPort& address) {
  const client::Reply reply = client::send({.address = address,
                                            .security = client::Security::kUnverifiedTls,
                                            .loop_guard = tls::LoopGuard::kAll},
                                           {.timeout = std::chrono::seconds(2)});
  return !reply.peer_chain.empty();
}

}  // namespace kubefront::setup
