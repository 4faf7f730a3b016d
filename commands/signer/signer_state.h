#pragma once

#include <map>

#include "certs/renewal_record.h"

namespace kubefront::signer {

// What a control-plane node keeps for its signer. Everything here throws Error.
struct SignerState {
  // `root` is "/" but in images and tests.
  static std::filesystem::path folder_under(const std::filesystem::path& root);
  // Nothing if `init` has not run here.
  static std::optional<SignerState> load(const std::filesystem::path& folder);
  // The caller holds the folder's lock.
  void save(certs::FolderUpdate& update) const;
  bool operator==(const SignerState&) const = default;

  // The flags of `init` that say where the CAs are. A relative path starts at the root.
  std::map<std::string, std::string> ca_flags;
  std::vector<std::string> apiservers;
  certs::RenewalRecord record;
  int64_t published_serial = 0;  // of the cluster's record, when we last saw it
  bool has_own_changes = false;  // that the cluster's record lacks
  std::string own_cas;           // a digest of this node's, when it last looked
};

}  // namespace kubefront::signer
