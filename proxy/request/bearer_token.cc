#include "proxy/request/bearer_token.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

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

// As Go's strings.TrimSpace, which knows Unicode's spaces too.
std::string_view trim_as_go(std::string_view text) {
  constexpr std::array<std::string_view, 25> kSpaces{
      " ",      "\t",     "\n",     "\v",     "\f",     "\r",     "\u0085", "\u00a0", "\u1680",
      "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006", "\u2007", "\u2008",
      "\u2009", "\u200a", "\u2028", "\u2029", "\u202f", "\u205f", "\u3000"};
  for (size_t before = 0; std::exchange(before, text.size()) != text.size();) {
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::vector<std::string> websocket_tokens_of(const http::Head& request) {
  constexpr std::string_view kPrefix = "base64url.bearer.authorization.k8s.io.";
  std::vector<std::string> tokens;
  request.for_each([&](const http::Field& field) {
    if (field.name != "sec-websocket-protocol") return;
    for (std::string_view rest = field.value; !rest.empty();) {
      const std::string_view protocol = trim_as_go(kube::take_until(rest, ','));
      if (!protocol.starts_with(kPrefix)) continue;
      tokens.emplace_back(trim_as_go(decode_base64url(protocol.substr(kPrefix.size()))));
    }
  });
  return tokens;
}

bool is_word(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

nlohmann::json payload_of(std::string_view token) {
  constexpr size_t kMaxPayloadBytes = 8192;  // a stranger chooses it, and we parse it
  kube::take_until(token, '.');
  const std::string_view payload = kube::take_until(token, '.');
  if (payload.size() > kMaxPayloadBytes) return {};
  return nlohmann::json::parse(decode_base64url(payload), nullptr, false);
}

std::string text_in(const nlohmann::json& payload, const char* key) {
  const auto found = payload.find(key);
  return found != payload.end() && found->is_string() ? found->get<std::string>() : "";
}

bool is_base64url(std::string_view text) {
  return std::ranges::all_of(
      text, [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_'; });
}

}  // namespace

std::optional<std::string> bearer_token_of(const http::Head& request) {
  std::string_view words = trim_as_go(request.get(http::Name::kAuthorization));
  const bool is_bearer = ascii::equal_ignoring_case(kube::take_until(words, ' '), "bearer");
  std::string token(is_bearer ? kube::take_until(words, ' ') : "");
  // A review could not send such a token as it is, since the apiserver would then trim it.
  if (trim_as_go(token) != token) return std::nullopt;
  if (!request.upgrade) return token;
  for (const std::string& offered : websocket_tokens_of(request)) {
    const bool is_read = ascii::equal_ignoring_case(request.get(http::Name::kUpgrade), "websocket");
    if (token.empty() && is_read && is_word(offered)) token = offered;
    if (token.empty() || offered != token) return std::nullopt;
  }
  return token;
}

std::vector<std::string> groups_implied_by(std::string_view user) {
  if (!user.starts_with(kServiceAccountPrefix)) return {};
  user.remove_prefix(kServiceAccountPrefix.size());
  return {std::string(kServiceAccountsGroup),
          fmt::format("{}:{}", kServiceAccountsGroup, kube::take_until(user, ':'))};
}

Claim claim_of(std::string_view token) {
  constexpr size_t kBootstrapIdSize = 6;  // the public half
  constexpr size_t kBootstrapSecretSize = 16;
  std::string_view third = token;
  const std::string_view first = kube::take_until(third, '.');
  const std::string_view second = kube::take_until(third, '.');
  if (third.empty()) {
    if (first.size() == kBootstrapIdSize && second.size() == kBootstrapSecretSize) {
      return {"system:bootstrap:" + std::string(first)};
    }
    return {.is_obscure = token.find('{') != std::string_view::npos};  // a JWT may be JSON
  }
  const nlohmann::json payload = payload_of(token);
  const std::string subject = text_in(payload, "sub");
  const bool is_account = subject.starts_with(kServiceAccountPrefix);
  // An identity provider's `sub` is seldom readable.
  const std::string email = is_account ? "" : text_in(payload, "email");
  Claim claim{(email.empty() ? subject : email).substr(0, kMaxShownName)};
  if (const auto expiry = payload.find("exp");
      expiry != payload.end() && expiry->is_number_integer()) {
    claim.expiry = expiry->get<int64_t>();
  }
  claim.is_obscure =
      subject.empty() || !is_base64url(first) || !is_base64url(second) || !is_base64url(third);
  if (claim.is_obscure) return claim;
  claim.signer = id_of(tls::sha256(fmt::format("{}.{}", first, text_in(payload, "iss"))));
  claim.subject = id_of(tls::sha256(fmt::format("{}.{}", claim.signer, subject)));
  claim.is_account = is_account && subject == claim.user;
  return claim;
}

std::string issuer_of(std::string_view token) {
  return text_in(payload_of(token), "iss");
}

}  // namespace kubefront::request
