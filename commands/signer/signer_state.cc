#include "commands/signer/signer_state.h"

#include <fmt/core.h>

#include "files/error.h"
#include "files/text_file.h"

namespace kubefront::signer {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SignerState, ca_flags, apiservers, record, published_serial,
                                   has_own_changes, own_cas)

namespace {

constexpr const char* kFile = "signer.json";
constexpr int kVersion = 1;

}  // namespace

std::filesystem::path SignerState::folder_under(const std::filesystem::path& root) {
  return root / "var/lib/kubefront-signer";
}

std::optional<SignerState> SignerState::load(const std::filesystem::path& folder) {
  if (!tls::is_present(folder / kFile)) return std::nullopt;
  const std::string text = files::read_text(folder / kFile);
  try {
    const auto json = nlohmann::json::parse(text);
    if (json.at("version") != kVersion) throw Error("a later release of kubefront wrote it");
    return json.get<SignerState>();
  } catch (const std::exception& error) {
    throw Error(fmt::format("{} cannot be used ({}); move it away, and run `kubefront init` again",
                            (folder / kFile).string(), error.what()));
  }
}

void SignerState::save(certs::FolderUpdate& update) const {
  nlohmann::json json = *this;
  json["version"] = kVersion;
  files::write_atomically(update.folder() / kFile, json.dump(1) + '\n', 0600);
}

}  // namespace kubefront::signer
