#include "tls/certificate.h"

#include <arpa/inet.h>
#include <openssl/err.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <optional>

#include "tls/digest.h"

namespace kubefront::tls {
namespace {

std::optional<int64_t> to_unix(const ASN1_TIME* time) {
  std::tm parts{};
  if (time == nullptr || ASN1_TIME_to_tm(time, &parts) != 1) return std::nullopt;
  return timegm(&parts);
}

std::string printable(const ASN1_STRING* value) {
  std::string text(reinterpret_cast<const char*>(ASN1_STRING_get0_data(value)),
                   static_cast<size_t>(ASN1_STRING_length(value)));
  std::replace_if(
      text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  return text;
}

}  // namespace

Window Window::overlap(const Window& other) const {
  return {std::max(not_before, other.not_before), std::min(not_after, other.not_after),
          not_after <= other.not_after ? began : other.began};
}

int64_t unix_now() {
  return std::time(nullptr);
}

std::string format_time(int64_t unix_seconds) {
  const std::time_t time = unix_seconds;
  std::tm parts{};
  gmtime_r(&time, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", &parts)};
}

Window window_of(const X509* certificate) {
  const auto not_before = to_unix(X509_get0_notBefore(certificate));
  const auto not_after = to_unix(X509_get0_notAfter(certificate));
  return not_before && not_after ? Window{*not_before, *not_after} : Window{1, 0};
}

std::string print_name(const X509_NAME* name) {
  const BioPtr bio(BIO_new(BIO_s_mem()));
  X509_NAME_print_ex(bio.get(), name, 0, XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return size > 0 ? std::string(data, static_cast<size_t>(size)) : std::string();
}

std::string subject_of(const X509* certificate) {
  return print_name(X509_get_subject_name(certificate));
}

std::string issuer_of(const X509* certificate) {
  return print_name(X509_get_issuer_name(certificate));
}

std::string common_name_of(const X509* certificate) {
  return common_name_of(X509_get_subject_name(certificate));
}

std::string common_name_of(const X509_NAME* subject) {
  for (int i = X509_NAME_entry_count(subject) - 1; i >= 0; --i) {
    const X509_NAME_ENTRY* entry = X509_NAME_get_entry(subject, i);
    if (OBJ_obj2nid(X509_NAME_ENTRY_get_object(entry)) != NID_commonName) continue;
    return to_utf8(X509_NAME_ENTRY_get_data(entry)).value_or("");
  }
  return "";
}

std::optional<std::string> to_utf8(const ASN1_STRING* value) {
  unsigned char* bytes = nullptr;
  const int size = ASN1_STRING_to_UTF8(&bytes, value);
  if (size < 0) return std::nullopt;
  const auto release = [](unsigned char* data) { OPENSSL_free(data); };
  const std::unique_ptr<unsigned char, decltype(release)> owner(bytes);
  return std::string(reinterpret_cast<const char*>(bytes), static_cast<size_t>(size));
}

std::string organization_of(const X509* certificate) {
  const X509_NAME* subject = X509_get_subject_name(certificate);
  const int index = X509_NAME_get_index_by_NID(subject, NID_organizationName, -1);
  if (index < 0) return "";
  return to_utf8(X509_NAME_ENTRY_get_data(X509_NAME_get_entry(subject, index))).value_or("");
}

std::string sha256_of(const X509* certificate) {
  return to_hex(sha256(certificate));
}

std::vector<std::string> sans_of(const X509* certificate) {
  return sans_of(
      extension_of<GENERAL_NAMES, GENERAL_NAMES_free>(certificate, NID_subject_alt_name).get());
}

std::vector<std::string> sans_of(const GENERAL_NAMES* names) {
  std::vector<std::string> sans;
  for (int i = 0; i < sk_GENERAL_NAME_num(names); ++i) {
    const GENERAL_NAME* name = sk_GENERAL_NAME_value(names, i);
    if (name->type == GEN_DNS) sans.push_back(printable(name->d.dNSName));
    if (name->type != GEN_IPADD) continue;
    const ASN1_OCTET_STRING* address = name->d.iPAddress;
    const int length = ASN1_STRING_length(address);
    if (length != 4 && length != 16) continue;
    std::array<char, INET6_ADDRSTRLEN> text{};
    inet_ntop(length == 4 ? AF_INET : AF_INET6, ASN1_STRING_get0_data(address), text.data(),
              text.size());
    sans.emplace_back(text.data());
  }
  return sans;
}

bool names_host(X509* certificate, const std::string& host) {
  constexpr int kNotAnAddress = -2;
  int result = X509_check_ip_asc(certificate, host.c_str(), 0);
  if (result == kNotAnAddress) {
    const size_t length = host.size() - (host.ends_with('.') ? 1 : 0);
    result = X509_check_host(
        certificate, host.c_str(), length,
        X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, nullptr);
  }
  ERR_clear_error();
  return result == 1;
}

bool matches_key(const X509* certificate, const EVP_PKEY* key) {
  const bool matches = X509_check_private_key(certificate, key) == 1;
  ERR_clear_error();
  return matches;
}

KeyPtr share(const KeyPtr& key) {
  EVP_PKEY_up_ref(key.get());
  return KeyPtr(key.get());
}

CertificatePtr share(X509* certificate) {
  X509_up_ref(certificate);
  return CertificatePtr(certificate);
}

std::vector<CertificatePtr> share(const std::vector<CertificatePtr>& certificates) {
  std::vector<CertificatePtr> shared;
  shared.reserve(certificates.size());
  for (const CertificatePtr& certificate : certificates) shared.push_back(share(certificate.get()));
  return shared;
}

}  // namespace kubefront::tls
