#include "tls/sni.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "files/error.h"
#include "files/strings.h"
#include "files/text_file.h"
#include "files/values.h"
#include "tls/certificate.h"
#include "tls/digest.h"

namespace kubefront::tls {
namespace {

namespace fs = std::filesystem;

// Without hidden ones, which are those of editors, macOS and Kubernetes volumes.
std::set<fs::path> sni_files(const fs::path& pki_folder) {
  const fs::path folder = pki_folder / kSniFolder;
  std::set<fs::path> found;
  if (!is_present(folder)) return found;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    if (!entry->path().filename().string().starts_with('.')) found.insert(entry->path());
  }
  if (error) throw Error(fmt::format("cannot read {}: {}", folder.string(), error.message()));
  return found;
}

bool is_dns_name(const std::string& san) {
  return !files::parse_ip(san);
}

}  // namespace

Validity SniPair::validity() const {
  const Window window = window_of(pair.chain.front().get());
  return {name, window.not_before, window.not_after, window.not_after};
}

std::vector<SniPair> load_sni_pairs(const fs::path& pki_folder) {
  std::vector<SniPair> pairs;
  const std::set<fs::path> found = sni_files(pki_folder);
  for (const fs::path& file : found) {
    if (file.extension() != ".crt") continue;
    KeyPair pair = load_key_pair(file, fs::path(file).replace_extension(".key"));
    if (std::ranges::none_of(sans_of(pair.chain.front().get()), is_dns_name)) {
      throw Error(fmt::format("{} has no DNS name among its SANs, so no client could ask for it",
                              file.string()));
    }
    pairs.push_back({fmt::format("{}/{}", kSniFolder, file.stem().string()), std::move(pair)});
  }
  if (pairs.empty() && !found.empty()) {
    throw Error(fmt::format("{} is not used; name each certificate NAME.crt, and its key NAME.key",
                            found.begin()->string()));
  }
  return pairs;
}

std::string sni_fingerprint(const fs::path& pki_folder) {
  std::string contents;
  try {
    for (const fs::path& file : sni_files(pki_folder)) {
      contents += file.string() + '\0';
      if (file.extension() == ".crt" || file.extension() == ".key")
        contents += files::read_bytes(file);
    }
  } catch (const Error& error) {
    contents += error.what();
  }
  return to_hex(sha256(contents));
}

const SniPair* find_sni_pair(const std::vector<SniPair>& pairs, const std::string& host) {
  if (!is_dns_name(host)) return nullptr;
  const auto is_host = [&](const std::string& san) {
    return files::lower_case(san) == files::lower_case(host);
  };
  const SniPair* wildcard = nullptr;
  for (const SniPair& each : pairs) {
    X509* leaf = each.pair.chain.front().get();
    if (!names_host(leaf, host)) continue;
    if (std::ranges::any_of(sans_of(leaf), is_host)) return &each;
    if (wildcard == nullptr) wildcard = &each;
  }
  return wildcard;
}

}  // namespace kubefront::tls
