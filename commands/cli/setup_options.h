#pragma once

#include <nlohmann/json.hpp>

#include "commands/cli/command.h"
#include "commands/setup/changes.h"
#include "commands/signer/signer_state.h"

// What `init`, `join` and the signer's commands share.
namespace kubefront::cli {

Option root_option();
Option no_service_option();
setup::Target target_of(const Arguments& arguments);

// `more` goes into the JSON form.
void print_changes(const Arguments& arguments, const setup::Changes& changes,
                   nlohmann::ordered_json more, std::FILE* out);

// A node's signer, locked against other commands. What has changed is saved by save().
class LocalSigner {
 public:
  // Throws Error unless `init` has run here, or `may_be_new`.
  LocalSigner(const setup::Target& target, bool may_be_new);

  // Those of the state's `ca_flags`.
  certs::CaSource read_cas() const;
  // True if there was a change.
  bool save();

  signer::SignerState state;

 private:
  const setup::Target& target_;
  std::optional<certs::FolderUpdate> lock_;
  signer::SignerState saved_;
};

}  // namespace kubefront::cli
