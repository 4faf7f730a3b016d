#include "tls/pem.h"

#include <fmt/core.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>
#include <optional>

#include "files/error.h"
#include "files/strings.h"
#include "files/text_file.h"

namespace kubefront::tls {
namespace {

constexpr std::string_view kBegin = "-----BEGIN ";
constexpr std::string_view kEnd = "-----END ";
constexpr std::string_view kDashes = "-----";

struct Block {
  std::string label;
  std::string base64;
  size_t line = 0;
  bool encrypted = false;
};

[[noreturn]] void fail(const std::string& origin, size_t line, std::string_view cause) {
  ERR_clear_error();
  throw Error(fmt::format("{}:{}: {}", origin, line, cause));
}

[[noreturn]] void fail_cut_short(const std::string& origin, size_t line) {
  fail(origin, line, "the PEM block here is cut short; copy the whole file again");
}

std::string_view trim(std::string_view text) {
  // `cat` leaves the byte-order mark of a second file in the middle.
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  return files::trim(text);
}

// Takes one line off `text`. A marker also ends at its closing dashes, because `cat` joins a file
// that lacks a final newline to the next.
std::string_view take_line(std::string_view& text, size_t& number) {
  const size_t newline = std::min(text.find('\n'), text.size());
  const std::string_view line = trim(text.substr(0, newline));
  const size_t dashes = line.starts_with(kEnd) ? line.find(kDashes, kEnd.size()) : line.npos;
  if (dashes != line.npos && dashes + kDashes.size() < line.size()) {
    const size_t length = dashes + kDashes.size();
    text.remove_prefix(static_cast<size_t>(line.data() - text.data()) + length);
    return line.substr(0, length);
  }
  text.remove_prefix(std::min(newline + 1, text.size()));
  ++number;
  return line;
}

// OpenSSL's own reader skips what it cannot parse, so half a CA bundle would pass for a whole one.
std::vector<Block> split_blocks(std::string_view text, const std::string& origin) {
  std::vector<Block> blocks;
  std::optional<Block> open;
  const bool ends_with_newline = text.ends_with('\n');
  for (size_t next = 1; !text.empty();) {
    const size_t number = next;
    const std::string_view line = take_line(text, next);
    if (line.starts_with(kBegin)) {
      if (open) fail_cut_short(origin, open->line);
      if (!line.ends_with(kDashes)) fail_cut_short(origin, number);
      const auto label = line.substr(kBegin.size(), line.size() - kBegin.size() - kDashes.size());
      open = Block{std::string(label), "", number, label.starts_with("ENCRYPTED")};
    } else if (line.starts_with(kEnd)) {
      if (!open) fail(origin, number, "this END line has no BEGIN line; copy the whole file again");
      if (line != fmt::format("{}{}{}", kEnd, open->label, kDashes)) {
        fail_cut_short(origin, open->line);
      }
      blocks.push_back(std::move(*open));
      open.reset();
    } else if (!open) {
      const bool stops_in_marker = !line.empty() && kBegin.starts_with(line);
      if (text.empty() && !ends_with_newline && stops_in_marker) fail_cut_short(origin, number);
    } else if (line.find(':') != line.npos) {
      open->encrypted |= line.find("ENCRYPTED") != line.npos;
    } else {
      open->base64 += line;
    }
  }
  if (open) fail_cut_short(origin, open->line);
  return blocks;
}

// Runs one of OpenSSL's d2i functions over the whole block.
template <class Pointer, class Decoder>
Pointer decode(const Block& block, const std::string& origin, Decoder decoder) {
  std::vector<unsigned char> der(block.base64.size());
  const auto* base64 = reinterpret_cast<const unsigned char*>(block.base64.data());
  const int size = EVP_DecodeBlock(der.data(), base64, static_cast<int>(block.base64.size()));
  const unsigned char* cursor = der.data();
  Pointer decoded(size > 0 ? decoder(nullptr, &cursor, size) : nullptr);
  if (!decoded) {
    fail(origin, block.line,
         fmt::format("the {} block here is damaged; copy the file again", block.label));
  }
  ERR_clear_error();
  return decoded;
}

[[noreturn]] void fail_missing(std::string_view wanted, std::string_view text,
                               const std::vector<Block>& blocks, const std::string& origin) {
  std::string hint = "it must be PEM, with a line that starts with -----BEGIN";
  if (!blocks.empty()) {
    hint = fmt::format("it holds a {} instead", blocks.front().label);
  } else if (trim(text).empty()) {
    hint = "it is empty";
  } else if (text.starts_with("LS0tLS1CRUdJT")) {
    hint = "it is PEM inside base64, as in a kubeconfig or Secret; decode it with `base64 -d`";
  }
  throw Error(fmt::format("{} has no {}: {}", origin, wanted, hint));
}

template <class Writer>
std::string write_to_string(Writer writer) {
  const BioPtr bio(BIO_new(BIO_s_mem()));
  if (!bio || writer(bio.get()) != 1) throw Error("OpenSSL could not write PEM");
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<size_t>(size)};
}

}  // namespace

std::vector<CertificatePtr> parse_certificates(std::string_view pem, const std::string& origin) {
  const std::vector<Block> blocks = split_blocks(pem, origin);
  std::vector<CertificatePtr> certificates;
  for (const Block& block : blocks) {
    if (block.label != "CERTIFICATE") continue;
    certificates.push_back(decode<CertificatePtr>(block, origin, d2i_X509));
  }
  if (certificates.empty()) fail_missing("certificate", pem, blocks, origin);
  return certificates;
}

std::vector<KeyPtr> parse_keys(std::string_view pem, const std::string& origin) {
  const std::vector<Block> blocks = split_blocks(pem, origin);
  std::vector<KeyPtr> keys;
  for (const Block& block : blocks) {
    if (!block.label.ends_with("PRIVATE KEY") || block.label.starts_with("OPENSSH")) continue;
    if (block.encrypted) {
      fail(origin, block.line,
           "the key is encrypted, and kubefront asks for no passphrase; make a plain copy with "
           "`openssl pkey -in ENCRYPTED -out PLAIN`");
    }
    keys.push_back(decode<KeyPtr>(block, origin, d2i_AutoPrivateKey));
  }
  if (keys.empty()) fail_missing("private key", pem, blocks, origin);
  return keys;
}

std::vector<CertificatePtr> read_certificates(const std::filesystem::path& path) {
  return parse_certificates(files::read_text(path), path.string());
}

std::vector<KeyPtr> read_keys(const std::filesystem::path& path) {
  return parse_keys(files::read_text(path), path.string());
}

RequestPtr parse_request(std::string_view pem, const std::string& origin) {
  const std::vector<Block> blocks = split_blocks(pem, origin);
  for (const Block& block : blocks) {
    if (block.label.ends_with("REQUEST")) return decode<RequestPtr>(block, origin, d2i_X509_REQ);
  }
  fail_missing("signing request", pem, blocks, origin);
}

RequestPtr read_request(const std::filesystem::path& path) {
  return parse_request(files::read_text(path), path);
}

bool holds_certificate(std::string_view pem) {
  return pem.find("-----BEGIN CERTIFICATE-----") != pem.npos;
}

bool holds_key(std::string_view pem) {
  return pem.find("PRIVATE KEY-----") != pem.npos;
}

std::string to_pem(const X509* certificate) {
  return write_to_string([&](BIO* bio) { return PEM_write_bio_X509(bio, certificate); });
}

std::string to_pem(const std::vector<CertificatePtr>& certificates) {
  std::string pem;
  for (const CertificatePtr& certificate : certificates) pem += to_pem(certificate.get());
  return pem;
}

std::string to_pem(const EVP_PKEY* key) {
  return write_to_string([&](BIO* bio) {
    return PEM_write_bio_PrivateKey(bio, key, nullptr, nullptr, 0, nullptr, nullptr);
  });
}

std::string to_pem(const X509_REQ* request) {
  return write_to_string([&](BIO* bio) { return PEM_write_bio_X509_REQ(bio, request); });
}

}  // namespace kubefront::tls
