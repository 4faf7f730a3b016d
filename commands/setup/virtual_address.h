#pragma once

#include "commands/setup/changes.h"
#include "commands/setup/join_file.h"
#include "proxy/config/config.h"

// keepalived, with a configuration and a unit of its own. Everything here throws Error.
namespace kubefront::setup {

inline constexpr const char* kKeepalivedUnit = "kubefront-keepalived.service";

// The one that keepalived has already, or else the one whose network has this address.
std::string interface_for(const Target& target, const std::string& virtual_ip);
void require_keepalived(bool with_redirect);

// True if a file has changed.
bool write_keepalived_files(const Target& target, const JoinFile& file,
                            const config::Config& config, const std::string& interface,
                            Changes& changes);

// Whether something other than a kubefront serves there, such as kube-vip's apiserver.
bool is_held_by_another(const files::HostPort& address);

// Whether an earlier `join` has set up one that is not this.
bool has_other_virtual_address(const Target& target, const std::string& virtual_ip);

}  // namespace kubefront::setup
