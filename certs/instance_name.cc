#include "certs/instance_name.h"

#include <fmt/core.h>

#include <algorithm>

#include "files/strings.h"
#include "tls/certificate.h"
#include "tls/digest.h"

namespace kubefront::certs {
namespace {

constexpr std::string_view kPrefix = "kubefront:instance:";
constexpr size_t kSuffixDigits = 4;

std::string origin_of(const X509* first) {
  return fmt::format("-{:.8}-", key_digest(X509_get0_pubkey(first)));
}

}  // namespace

std::string label_of_instance(const std::string& name) {
  return std::string(kPrefix) + name;
}

std::string instance_name_of(const X509* front_proxy) {
  const std::string label = tls::organization_of(front_proxy);
  return label.starts_with(kPrefix) ? label.substr(kPrefix.size()) : "";
}

std::string new_instance_name(const std::string& host, const X509* first, const EVP_PKEY* new_key) {
  constexpr size_t kLongestHost = 30;  // an organization holds 64 characters
  std::string name = files::lower_case(host.substr(0, std::min(host.find('.'), kLongestHost)));
  std::erase_if(name,
                [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '-'; });
  return (name.empty() ? "host" : name) + origin_of(first) +
         key_digest(new_key).substr(0, kSuffixDigits);
}

bool has_origin(const std::string& name, const X509* first) {
  return name.size() > kSuffixDigits &&
         name.substr(0, name.size() - kSuffixDigits).ends_with(origin_of(first));
}

std::string key_digest(const EVP_PKEY* key) {
  std::string encoded(static_cast<size_t>(std::max(0, i2d_PUBKEY(key, nullptr))), '\0');
  auto* out = reinterpret_cast<unsigned char*>(encoded.data());
  i2d_PUBKEY(key, &out);
  return tls::to_hex(tls::sha256(encoded));
}

}  // namespace kubefront::certs
