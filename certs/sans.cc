#include "certs/sans.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "files/error.h"
#include "files/strings.h"
#include "files/values.h"

namespace kubefront::certs {
namespace {

constexpr size_t kMaxNameBytes = 253;
constexpr int kAddressBits = 128;
constexpr size_t kIpv4Offset = 12;

constexpr files::IpAddress kIpv4Prefix = {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

std::string format_address(const files::IpAddress& address) {
  const bool is_ipv4 = std::equal(address.begin(), &address[kIpv4Offset], kIpv4Prefix.begin());
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(is_ipv4 ? AF_INET : AF_INET6, &address[is_ipv4 ? kIpv4Offset : 0], text.data(),
                   text.size());
}

// Kubernetes reads 010.0.0.1 as decimal.
std::string without_leading_zeros(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool starts_number = result.empty() || result.back() == '.';
    if (starts_number && text[i] == '0' && i + 1 < text.size() && is_digit(text[i + 1])) continue;
    result += text[i];
  }
  return result;
}

std::optional<std::string> as_address(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::optional<files::IpAddress> address = files::parse_ip(without_leading_zeros(text));
  if (!address) return std::nullopt;
  return format_address(*address);
}

// By RFC 1123, as kubeadm demands. Digits and dots alone are a mistyped address.
std::optional<std::string> as_name(std::string_view text) {
  if (text.ends_with('.')) text.remove_suffix(1);
  const std::string name = files::lower_case(text);
  const std::string dotted = "." + name + ".";
  const auto has = [&](const char* part) { return dotted.find(part) != dotted.npos; };
  const bool valid =
      name.size() <= kMaxNameBytes &&
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == name.npos && !has("..") &&
      !has(".-") && !has("-.");
  const bool numeric =
      name.find_first_not_of("0123456789.") == name.npos && name.find('.') != name.npos;
  if (!valid || numeric) return std::nullopt;
  return name;
}

}  // namespace

void add_unique(std::vector<std::string>& list, const std::vector<std::string>& more) {
  for (const std::string& item : more) {
    if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
  }
}

std::vector<std::string> stated_sans(const ClusterNames& names) {
  std::vector<std::string> sans;
  for (const std::string& domain : names.dns_domains) {
    add_unique(sans, {std::string(kServiceNamePrefix) + domain});
  }
  add_unique(sans, names.service_addresses);
  add_unique(sans, names.node_names);
  add_unique(sans, names.advertise_addresses);
  for (const std::string& endpoint : names.endpoints) {
    add_unique(sans, {files::parse_host_port(endpoint).host});
  }
  add_unique(sans, names.extra);
  return sans;
}

std::vector<std::string> apiserver_sans(const ClusterNames& names) {
  ClusterNames complete = names;
  if (names.dns_domains.empty()) complete.dns_domains = {kDefaultDnsDomain};
  if (names.service_addresses.empty()) complete.service_addresses = {kDefaultServiceAddress};
  std::vector<std::string> sans = {"kubernetes", "kubernetes.default", "kubernetes.default.svc"};
  add_unique(sans, stated_sans(complete));
  std::stable_partition(sans.begin(), sans.end(),
                        [](const std::string& san) { return !as_address(san); });
  return sans;
}

std::string parse_address(std::string_view text) {
  if (const auto address = as_address(files::trim(text))) return *address;
  throw Error(fmt::format("{} is not an IP address such as 10.0.0.1", files::quote(text)));
}

std::string parse_name(std::string_view text) {
  if (const auto name = as_name(files::trim(text))) return *name;
  if (const auto address = as_address(files::trim(text))) return *address;
  throw Error(fmt::format("{} is not a DNS name: use ASCII letters, digits, hyphens and dots",
                          files::quote(text)));
}

std::string parse_san(std::string_view text) {
  text = files::trim(text);
  if (const auto address = as_address(text)) return *address;
  const bool is_wildcard = text.starts_with("*.");
  if (const auto name = as_name(text.substr(is_wildcard ? 2 : 0))) {
    return is_wildcard ? "*." + *name : *name;
  }
  const bool has_url_parts = text.find_first_of(":/") != text.npos;
  throw Error(fmt::format(
      "{} is not a SAN: give an IP address, a DNS name or a wildcard such as *.example.com{}",
      files::quote(text), has_url_parts ? ", with no scheme, port or mask" : ""));
}

std::string parse_endpoint(std::string_view text) {
  text = files::trim(text);
  const bool is_ipv4 = text.find_first_not_of("0123456789.:") == text.npos;
  files::HostPort endpoint =
      files::parse_host_port(is_ipv4 ? without_leading_zeros(text) : std::string(text));
  endpoint.host = parse_name(endpoint.host);
  return endpoint.to_string();
}

std::string first_service_address(std::string_view subnets) {
  std::vector<files::Cidr> networks;
  for (const std::string& subnet : files::split_list(subnets, ",")) {
    networks.push_back(files::parse_cidr(without_leading_zeros(subnet)));
  }
  if (networks.empty() || networks.front().prefix_bits == kAddressBits) {
    throw Error(fmt::format("{} is not a subnet such as 10.96.0.0/12", files::quote(subnets)));
  }
  files::IpAddress address = networks.front().network;
  address.back() |= 1;
  return format_address(address);
}

}  // namespace kubefront::certs
