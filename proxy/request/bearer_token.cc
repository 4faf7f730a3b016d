#include "proxy/request/bearer_token.h"

#include <openssl/evp.h>

#include <nlohmann/json.hpp>

#include "proxy/base/ascii.h"
#include "proxy/kube/url.h"
#include "proxy/request/principal.h"

namespace kubefront::request {
namespace {

// Empty if `text` is not base64url.
std::string decode_base64url(std::string_view text) {
  std::basic_string<unsigned char> standard(text.begin(), text.end());
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  standard.append(-text.size() % 4, '=');
  std::basic_string<unsigned char> bytes(standard.size(), 0);
  const int size =
      EVP_DecodeBlock(bytes.data(), standard.data(), static_cast<int>(standard.size()));
  if (size < 0) return {};
  bytes.resize(std::min(static_cast<size_t>(size), text.size() * 3 / 4));
  return {bytes.begin(), bytes.end()};
}

std::string websocket_token_of(const http::Head& request) {
  constexpr std::string_view kPrefix = "base64url.bearer.authorization.k8s.io.";
  std::string token;
  request.for_each([&](const http::Field& field) {
    if (field.name != "sec-websocket-protocol") return;
    for (std::string_view rest = field.value; !rest.empty();) {
      const std::string_view protocol = ascii::trim(kube::take_until(rest, ','));
      if (protocol.starts_with(kPrefix)) token = decode_base64url(protocol.substr(kPrefix.size()));
    }
  });
  // It goes into a header of our own.
  const bool is_word = std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; });
  return is_word ? token : std::string();
}

Claim jwt_claim_of(std::string_view payload, bool is_plain) {
  const auto claims = nlohmann::json::parse(decode_base64url(payload), nullptr, false);
  // A service account's has only `sub`. An identity provider's `sub` is seldom readable.
  for (const std::string_view key : {"email", "sub"}) {
    if (const auto found = claims.find(key); found != claims.end() && found->is_string()) {
      const auto& user = found->get_ref<const std::string&>();
      return {user.substr(0, kMaxShownName),
              is_plain && key == "sub" && user.starts_with(kServiceAccountPrefix)};
    }
  }
  return {};
}

bool is_base64url(std::string_view text) {
  return std::ranges::all_of(
      text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; });
}

}  // namespace

std::string bearer_token_of(const http::Head& request) {
  std::string_view words = request.get(http::Name::kAuthorization);
  if (ascii::equal_ignoring_case(kube::take_until(words, ' '), "bearer")) {
    const std::string_view token = kube::take_until(words, ' ');
    if (!token.empty()) return std::string(token);
  }
  return request.upgrade ? websocket_token_of(request) : std::string();
}

bool has_two_tokens(const http::Head& request) {
  if (!request.upgrade) return false;
  const std::string second = websocket_token_of(request);
  return !second.empty() && second != bearer_token_of(request);
}

Claim claim_of(std::string_view token) {
  constexpr size_t kMaxPayloadBytes = 8192;  // a stranger chooses it, and we parse it
  constexpr size_t kBootstrapIdSize = 6;     // the public half
  constexpr size_t kBootstrapSecretSize = 16;
  const std::string_view first = kube::take_until(token, '.');
  const std::string_view second = kube::take_until(token, '.');
  if (second.size() > kMaxPayloadBytes) return {};
  if (!token.empty()) {
    return jwt_claim_of(second, is_base64url(first) && is_base64url(second) && is_base64url(token));
  }
  if (first.size() != kBootstrapIdSize || second.size() != kBootstrapSecretSize) return {};
  return {"system:bootstrap:" + std::string(first)};
}

int64_t expiry_of(std::string_view token) {
  kube::take_until(token, '.');
  const auto claims =
      nlohmann::json::parse(decode_base64url(kube::take_until(token, '.')), nullptr, false);
  const auto found = claims.find("exp");
  return found != claims.end() && found->is_number_integer() ? found->get<int64_t>() : 0;
}

}  // namespace kubefront::request
