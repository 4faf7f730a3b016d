#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tls/handles.h"

// PEM as people keep it: text around the blocks, keys beside certificates, PKCS#1, PKCS#8 or SEC1.
// Readers throw Error, naming `origin` and the line. They never prompt, and never return nothing.
namespace kubefront::tls {

std::vector<CertificatePtr> parse_certificates(std::string_view pem, const std::string& origin);
std::vector<KeyPtr> parse_keys(std::string_view pem, const std::string& origin);
RequestPtr parse_request(std::string_view pem, const std::string& origin);

std::vector<CertificatePtr> read_certificates(const std::filesystem::path& path);
std::vector<KeyPtr> read_keys(const std::filesystem::path& path);
RequestPtr read_request(const std::filesystem::path& path);

bool holds_certificate(std::string_view pem);
bool holds_key(std::string_view pem);

std::string to_pem(const X509* certificate);
std::string to_pem(const std::vector<CertificatePtr>& certificates);
std::string to_pem(const EVP_PKEY* key);  // PKCS#8
std::string to_pem(const X509_REQ* request);

}  // namespace kubefront::tls
