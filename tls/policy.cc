#include "tls/policy.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "files/error.h"
#include "files/strings.h"

namespace kubefront::tls {
namespace {

enum class Kind : uint8_t { kTls12Suite, kTls13Suite, kCurve };

struct Algorithm {
  Kind kind;
  int nid;  // of a suite's cipher, or of the curve
  std::string_view name;
  std::string_view openssl;
  // In lower case. A suite's is a part of its standard names. A curve's are whole, with commas
  // between them, and include its number, which is what the apiserver's flag takes.
  std::string_view spelling;
};

constexpr int kMlkemGroup = TLSEXT_nid_unknown | 4588;
constexpr bool kHasMlkem = OPENSSL_VERSION_PREREQ(3, 5);

// In order of preference. As Go does, a client sends a key share for the first two curves (*), so
// that an older apiserver need not ask again. A host's policy may forbid the first (?).
constexpr auto kAlgorithms = std::to_array<Algorithm>({
    {Kind::kTls12Suite, NID_aes_128_gcm, "TLS 1.2 with AES_128_GCM", "ECDHE+AES128+AESGCM",
     "aes_128_gcm"},
    {Kind::kTls12Suite, NID_aes_256_gcm, "TLS 1.2 with AES_256_GCM", "ECDHE+AES256+AESGCM",
     "aes_256_gcm"},
    {Kind::kTls12Suite, NID_chacha20_poly1305, "TLS 1.2 with CHACHA20_POLY1305", "ECDHE+CHACHA20",
     "chacha20_poly1305"},
    {Kind::kTls13Suite, NID_aes_128_gcm, "TLS 1.3 with AES_128_GCM", "TLS_AES_128_GCM_SHA256",
     "aes_128_gcm"},
    {Kind::kTls13Suite, NID_aes_256_gcm, "TLS 1.3 with AES_256_GCM", "TLS_AES_256_GCM_SHA384",
     "aes_256_gcm"},
    {Kind::kTls13Suite, NID_chacha20_poly1305, "TLS 1.3 with CHACHA20_POLY1305",
     "TLS_CHACHA20_POLY1305_SHA256", "chacha20_poly1305"},
    {Kind::kCurve, kMlkemGroup, "X25519MLKEM768", "?*X25519MLKEM768", "4588,x25519mlkem768"},
    {Kind::kCurve, NID_X25519, "X25519", kHasMlkem ? "*X25519" : "X25519", "29,x25519"},
    {Kind::kCurve, NID_X9_62_prime256v1, "P-256", "P-256",
     "23,p-256,p256,curvep256,secp256r1,prime256v1"},
    {Kind::kCurve, NID_secp384r1, "P-384", "P-384", "24,p-384,p384,curvep384,secp384r1"},
    {Kind::kCurve, NID_secp521r1, "P-521", "P-521", "25,p-521,p521,curvep521,secp521r1"},
});

bool is_standard_suite(std::string name) {
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
  // Go also has names for the ChaCha20 suites that lack the digest.
  if (name.ends_with("_POLY1305")) name += "_SHA256";
  // Newer builds of OpenSSL have forgotten these, which hardening guides still list.
  return std::string_view(OPENSSL_cipher_name(name.c_str())) != "(NONE)" ||
         name.ends_with("_WITH_3DES_EDE_CBC_SHA") || name.ends_with("_WITH_RC4_128_SHA");
}

}  // namespace

template <class Test>
Policy Policy::where(const Test& test) {
  unsigned bits = 0;
  for (size_t i = 0; i < kAlgorithms.size(); ++i) {
    if (test(kAlgorithms[i]) && (kHasMlkem || kAlgorithms[i].nid != kMlkemGroup)) bits |= 1U << i;
  }
  return Policy(bits);
}

Policy Policy::everything() {
  return where([](const Algorithm& /*each*/) { return true; });
}

Policy Policy::tls12_suites() {
  return where([](const Algorithm& each) { return each.kind == Kind::kTls12Suite; });
}

Policy Policy::tls13_suites() {
  return where([](const Algorithm& each) { return each.kind == Kind::kTls13Suite; });
}

Policy Policy::curves() {
  return where([](const Algorithm& each) { return each.kind == Kind::kCurve; });
}

Policy Policy::x25519() {
  return where([](const Algorithm& each) { return each.nid == NID_X25519; });
}

Policy Policy::post_quantum_curve() {
  return where([](const Algorithm& each) { return each.nid == kMlkemGroup; });
}

Policy Policy::from_min_version(std::string_view text) {
  std::string version = files::lower_case(text);
  for (const std::string_view word : {"version", "tls", "v"}) {
    if (version.starts_with(word)) version.erase(0, word.size());
  }
  std::erase_if(version, [](char c) { return c == '.' || c == '_' || c == ' '; });
  if (version == "13") return everything() - tls12_suites();
  if (version == "12") return everything();
  throw Error(
      fmt::format("{} is not a version that kubefront has; write VersionTLS12 or "
                  "VersionTLS13",
                  files::quote(text)));
}

Policy Policy::from_cipher_suite(std::string_view text) {
  if (!is_standard_suite(std::string(text))) {
    throw Error(
        fmt::format("{} is not a cipher suite; write it as in the apiserver's flag, such "
                    "as TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
                    files::quote(text)));
  }
  const std::string name = files::lower_case(text);
  const bool is_tls13 = name.find("_with_") == name.npos;
  if (!is_tls13 && !name.starts_with("tls_ecdhe_rsa_") && !name.starts_with("tls_ecdhe_ecdsa_"))
    return {};
  return where([&](const Algorithm& each) {
    return each.kind == (is_tls13 ? Kind::kTls13Suite : Kind::kTls12Suite) &&
           name.find(each.spelling) != name.npos;
  });
}

Policy Policy::from_curve(std::string_view text) {
  const auto is_named = [name = files::lower_case(text)](const Algorithm& each) {
    return each.kind == Kind::kCurve &&
           std::ranges::count(files::split_list(each.spelling, ","), name) > 0;
  };
  if (std::ranges::any_of(kAlgorithms, is_named)) return where(is_named);
  throw Error(
      fmt::format("{} is not a curve that kubefront has; write X25519MLKEM768, X25519, "
                  "P-256, P-384 or P-521",
                  files::quote(text)));
}

Policy Policy::negotiated_on(SSL* connection) {
  const Kind kind =
      SSL_version(connection) == TLS1_2_VERSION ? Kind::kTls12Suite : Kind::kTls13Suite;
  const int cipher = SSL_CIPHER_get_cipher_nid(SSL_get_current_cipher(connection));
  const auto curve = SSL_get_negotiated_group(connection);
  return where([&](const Algorithm& each) {
    return each.kind == Kind::kCurve ? each.nid == curve : each.kind == kind && each.nid == cipher;
  });
}

std::vector<Policy> Policy::members() const {
  std::vector<Policy> found;
  for (size_t i = 0; i < kAlgorithms.size(); ++i) {
    if (covers(Policy(1U << i))) found.push_back(Policy(1U << i));
  }
  return found;
}

// In TLS 1.2 the curves also limit the server's certificate, so a curve is tried with TLS 1.3.
Policy Policy::offer_to_test() const {
  return *this | (curves().covers(*this) ? tls13_suites() : curves());
}

std::string Policy::describe() const {
  std::vector<std::string_view> names;
  Policy rest = *this;
  for (const auto& [suites, name] :
       {std::pair{tls12_suites(), "TLS 1.2"}, std::pair{tls13_suites(), "TLS 1.3"}}) {
    if (!covers(suites)) continue;
    names.emplace_back(name);
    rest = rest - suites;
  }
  for (size_t i = 0; i < kAlgorithms.size(); ++i) {
    if (rest.covers(Policy(1U << i))) names.push_back(kAlgorithms[i].name);
  }
  return names.empty() ? "nothing" : fmt::to_string(fmt::join(names, ", "));
}

std::string Policy::openssl_list() const {
  std::vector<std::string_view> names;
  for (size_t i = 0; i < kAlgorithms.size(); ++i) {
    if (covers(Policy(1U << i))) names.push_back(kAlgorithms[i].openssl);
  }
  return fmt::to_string(fmt::join(names, ":"));
}

bool Policy::apply_to(SSL_CTX* context) const {
  const std::string tls12 = (*this & tls12_suites()).openssl_list();
  const std::string tls13 = (*this & tls13_suites()).openssl_list();
  const std::string groups = (*this & curves()).openssl_list();
  return SSL_CTX_set_min_proto_version(context, tls12.empty() ? TLS1_3_VERSION : TLS1_2_VERSION) ==
             1 &&
         SSL_CTX_set_max_proto_version(context, tls13.empty() ? TLS1_2_VERSION : TLS1_3_VERSION) ==
             1 &&
         SSL_CTX_set1_groups_list(context, groups.c_str()) == 1 &&
         (tls13.empty() || SSL_CTX_set_ciphersuites(context, tls13.c_str()) == 1) &&
         (tls12.empty() || SSL_CTX_set_cipher_list(context, tls12.c_str()) == 1);
}

}  // namespace kubefront::tls
