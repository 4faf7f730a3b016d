#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kubefront::certs {

inline constexpr const char* kDefaultServiceAddress = "10.96.0.1";
inline constexpr const char* kDefaultDnsDomain = "cluster.local";
inline constexpr std::string_view kServiceNamePrefix = "kubernetes.default.svc.";

// Everything that decides an apiserver certificate's SANs. These are lists because flags add to
// what a file says. Each value has been through the matching function below.
struct ClusterNames {
  std::vector<std::string> endpoints;            // parse_endpoint
  std::vector<std::string> node_names;           // parse_name
  std::vector<std::string> advertise_addresses;  // parse_address
  std::vector<std::string> service_addresses;    // first_service_address; kubeadm's if empty
  std::vector<std::string> dns_domains;          // parse_name; kubeadm's if empty
  std::vector<std::string> extra;                // parse_san
};

// What kubeadm puts in the certificate, without duplicates: DNS names first, then addresses.
std::vector<std::string> apiserver_sans(const ClusterNames& names);

// The same without the names that every cluster has, and without kubeadm's defaults.
std::vector<std::string> stated_sans(const ClusterNames& names);

// Appends those that are not there yet.
void add_unique(std::vector<std::string>& list, const std::vector<std::string>& more);

// These give one spelling for each value, or throw Error.
std::string parse_address(std::string_view text);
std::string parse_name(std::string_view text);
std::string parse_san(std::string_view text);       // an address, a name or `*.name`
std::string parse_endpoint(std::string_view text);  // HOST:PORT

// Of the first subnet in a list such as `10.96.0.0/12,fd00::/108`.
std::string first_service_address(std::string_view subnets);

}  // namespace kubefront::certs
