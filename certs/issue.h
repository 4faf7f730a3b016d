#pragma once

#include <chrono>
#include <filesystem>
#include <string>
#include <vector>

#include "certs/ca_source.h"
#include "certs/key_type.h"

// Everything here throws Error.
namespace kubefront::certs {

inline constexpr const char* kServerName = "kubefront";

// What the two certificates should be.
struct Order {
  std::vector<std::string> sans;
  std::string front_proxy_name = kStockFrontProxyName;
  std::string key_type = kDefaultKeyType;
  std::chrono::seconds lifetime = std::chrono::days(365);
  std::string label;  // the front-proxy certificate's organization; see instance_name.h
};

// With new keys.
CertificateSet issue_set(const Order& order, const CaSource& cas);

// For keys whose private halves may be elsewhere.
struct Keys {
  tls::KeyPtr serving;
  tls::KeyPtr front_proxy;
  tls::KeyPtr witness;
};
CertificateSet issue_set(const Order& order, const CaSource& cas, const Keys& keys);

// The names and key type of the certificates in `folder`, whatever their dates or keys.
Order order_of(const std::filesystem::path& folder);

// Whether `folder` does not load, expires within `time`, or lacks something that issue_set gave.
bool is_due(const std::filesystem::path& folder, const CertificateSet& renewed,
            std::chrono::seconds time);

std::string parse_front_proxy_name(const std::string& text);
std::chrono::seconds parse_lifetime(const std::string& text);

}  // namespace kubefront::certs
