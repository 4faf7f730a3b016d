#include "proxy/config/match.h"

#include <fmt/format.h>

#include <algorithm>

#include "files/error.h"
#include "files/strings.h"
#include "files/values.h"
#include "tls/certificate.h"
#include "tls/pem.h"

namespace kubefront::config {
namespace {

constexpr size_t kMaxValues = 1000;
constexpr size_t kMaxValueBytes = 1024;

// Also as `openssl x509 -fingerprint` and the audit log spell it.
std::string certificate_digest(std::string_view typed, const std::filesystem::path& folder) {
  constexpr size_t kHexDigits = 64;
  std::string digest = files::lower_case(typed.substr(typed.find('=') + 1));
  if (digest.starts_with("sha256:")) digest.erase(0, digest.find(':'));
  std::erase(digest, ':');
  if (digest.find_first_not_of("0123456789abcdef*") == std::string::npos &&
      (digest.size() == kHexDigits || digest.find('*') != std::string::npos)) {
    return digest;
  }
  const std::filesystem::path path = folder / typed;
  if (std::error_code error; !is_regular_file(path, error)) {
    throw Error(
        fmt::format("{} is neither a certificate's file nor its SHA-256 of 64 digits, which "
                    "`kubefront certs clients` shows",
                    files::quote(typed)));
  }
  for (const tls::CertificatePtr& certificate : tls::read_certificates(path)) {
    if (X509_check_ca(certificate.get()) != 1) return tls::sha256_of(certificate.get());
  }
  throw Error(fmt::format("{} holds only a CA; name the client's own certificate", path.string()));
}

std::string address_pattern(const std::string& text) {
  if (text.find('*') != std::string::npos) {
    if (text.find_first_not_of("0123456789abcdef.:*") == std::string::npos) return text;
  }
  files::parse_cidr(text);
  const size_t slash = std::min(text.find('/'), text.size());
  return files::canonical_ip(text.substr(0, slash)) + text.substr(slash);
}

bool is_network(const Pattern& address) {
  return address.text().find('/') != std::string::npos;
}

bool covers_address(const Pattern& wide, const Pattern& narrow) {
  if (!is_network(wide)) return is_network(narrow) ? wide.text() == "*" : wide.covers(narrow);
  if (narrow.has_star()) return false;
  const files::Cidr network = files::parse_cidr(wide.text());
  return network.prefix_bits <= files::parse_cidr(narrow.text()).prefix_bits &&
         network.contains(narrow.text().substr(0, narrow.text().find('/')));
}

std::string shell_word(const std::string& text) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("-_./:@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (std::ranges::all_of(text, is_plain)) return text;
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string(R"('\'')") : std::string(1, c);
  return word + "'";
}

}  // namespace

std::string flag_of(MatchKey key) {
  std::string flag = fmt::format("--{}", to_string(key));
  std::ranges::replace(flag, '_', '-');
  return flag;
}

void Match::add(MatchKey key, std::string_view typed, const std::filesystem::path& folder) {
  using enum MatchKey;
  typed = files::trim(typed);
  if (typed.size() > kMaxValueBytes) throw Error("the value is too long; shorten it with `*`");
  if (std::ranges::any_of(typed, [](unsigned char c) { return c < ' ' || c == 0x7F; })) {
    throw Error(fmt::format("{} has a control character", files::quote(typed)));
  }
  if (typed.empty() && key == kApiGroup) typed = "core";
  // Kubernetes has no capital, comma or space in the values of the other keys.
  const bool is_free_text =
      key == kUser || key == kGroup || key == kCertificate || key == kAgent || key == kPath;
  const std::vector<std::string> values = files::split_list(
      is_free_text ? std::string(typed) : files::lower_case(typed), is_free_text ? "" : ", ");
  if (values.empty()) throw Error("a value is missing; give one, or leave this out to match any");
  for (const std::string& value : values) {
    insert(key, key == kCertificate ? certificate_digest(value, folder)
                : key == kAddress   ? address_pattern(value)
                                    : value);
  }
}

void Match::insert(MatchKey key, std::string text) {
  Patterns& patterns = patterns_[static_cast<size_t>(key)];
  const auto place = std::ranges::lower_bound(patterns, text, {}, &Pattern::text);
  if (place != patterns.end() && place->text() == text) return;
  if (patterns.size() == kMaxValues) throw Error(fmt::format("over {} values", kMaxValues));
  const Pattern& added = *patterns.emplace(place, std::move(text));
  if (key == MatchKey::kAddress && !added.has_star()) {
    const files::Cidr network = files::parse_cidr(added.text());
    networks_.insert(std::ranges::lower_bound(networks_, network), network);
  }
  present_ |= bit(key);
}

bool Match::allows_address(std::string_view ip) const {
  constexpr std::string_view kMapped = "::ffff:";
  const auto fits_stars = [&](const Pattern& address) {
    return address.has_star() &&
           (address.matches(ip) || (address.prefix().starts_with(kMapped) &&
                                    address.matches(std::string(kMapped).append(ip))));
  };
  return !has(MatchKey::kAddress) || std::ranges::any_of((*this)[MatchKey::kAddress], fits_stars) ||
         std::ranges::any_of(networks_,
                             [ip](const files::Cidr& each) { return each.contains(ip); });
}

bool Match::covers(const Match& other) const {
  return std::ranges::all_of(kKeys, [&](MatchKey key) {
    const auto is_covered = [&](const Pattern& narrow) {
      return std::ranges::any_of((*this)[key], [&](const Pattern& wide) {
        return key == MatchKey::kAddress ? covers_address(wide, narrow) : wide.covers(narrow);
      });
    };
    if (!has(key)) return true;
    if (other.has(key)) return std::ranges::all_of(other[key], is_covered);
    // A request may have no certificate and no resource, but it has each of the others.
    const bool may_be_absent = key == MatchKey::kCertificate || key == MatchKey::kApiGroup ||
                               key == MatchKey::kResource || key == MatchKey::kNamespace;
    return !may_be_absent && is_covered(Pattern("*"));
  });
}

std::string Match::to_flags() const {
  std::vector<std::string> words;
  for (const MatchKey key : kKeys) {
    for (const Pattern& value : (*this)[key]) {
      words.push_back(flag_of(key) + " " + shell_word(value.text()));
    }
  }
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace kubefront::config
