#include "tls/witness.h"

#include <fmt/core.h>

#include <algorithm>

#include "files/error.h"
#include "files/text_file.h"
#include "tls/chain.h"
#include "tls/pem.h"

namespace kubefront::tls {

std::vector<KeyPair> load_witnesses(const std::filesystem::path& folder) {
  const std::filesystem::path file = folder / kWitnessFile;
  if (!is_present(file)) return {};
  const std::string pem = files::read_text(file);
  std::vector<CertificatePtr> certificates = parse_certificates(pem, file);
  std::vector<KeyPair> witnesses;
  for (KeyPtr& key : parse_keys(pem, file)) {
    const auto leaf = std::ranges::find_if(certificates, [&](const CertificatePtr& each) {
      return matches_key(each.get(), key.get());
    });
    if (leaf == certificates.end())
      throw Error(fmt::format("a key in {} has no certificate there", file.string()));
    witnesses.push_back({{}, std::move(key)});
    witnesses.back().chain.push_back(std::move(*leaf));
    certificates.erase(leaf);
  }
  // The rest are intermediate CAs.
  for (KeyPair& witness : witnesses) {
    for (const CertificatePtr& ca : certificates) {
      if (names_issuer(witness.chain.back().get(), ca.get()))
        witness.chain.push_back(share(ca.get()));
    }
  }
  return witnesses;
}

std::string witnesses_to_pem(const std::vector<KeyPair>& witnesses) {
  std::string pem;
  for (const KeyPair& witness : witnesses) pem += to_pem(witness.chain) + to_pem(witness.key.get());
  return pem;
}

const KeyPair* witness_of(const CertificatePtr& ca, const std::vector<KeyPair>& witnesses) {
  // An apiserver whose clock is ahead must not make an ageing witness pass for a dropped CA.
  constexpr int64_t kMarginSeconds = 3600;
  std::vector<CertificatePtr> anchor;
  anchor.push_back(share(ca.get()));
  const int64_t now = unix_now();
  for (const KeyPair& witness : witnesses) {
    const std::optional<Chain> chain = find_chain(witness.chain, anchor, Usage::kClient);
    if (chain && chain->window.contains(now) && chain->window.contains(now + kMarginSeconds))
      return &witness;
  }
  return nullptr;
}

}  // namespace kubefront::tls
