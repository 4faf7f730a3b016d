#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <vector>

// Where the control socket of an instance with no `state_dir` lives, and otherwise a link to it: in
// a private folder under /dev/shm. That is the one place which a sandboxed service, a read-only
// container and an ordinary user can all write, and which a pod on the host's network cannot see.
// An abstract socket would be open to such a pod's root.
//
// `config_file` is empty for an instance that has only flags.
namespace kubefront::admin {

// Its name ends in random letters, so that nobody can take it first. Throws Error.
std::filesystem::path make_runtime_folder(const std::filesystem::path& config_file);
void remove_runtime_folder(const std::filesystem::path& folder);

// Those that were made for this file, by any user. Their processes may have died.
std::vector<std::filesystem::path> runtime_folders(const std::filesystem::path& config_file);
std::vector<std::filesystem::path> all_runtime_folders();
// Nothing for a link, or anything else that is no folder.
std::optional<uid_t> owner_of(const std::filesystem::path& folder);

}  // namespace kubefront::admin
