#pragma once

#include "commands/setup/changes.h"
#include "commands/setup/join_file.h"
#include "proxy/config/config.h"

// The configuration and the certificates that `join` puts on a host. Everything here throws Error.
namespace kubefront::setup {

struct HostPlan {
  files::HostPort listen;
  std::string interface;  // of the virtual address
};

// Where an instance listens unless it is told otherwise.
files::HostPort usual_listener(const certs::RenewalRecord::Site& site);

// What an earlier `join` was told with --listen.
std::optional<files::HostPort> present_listener(const Target& target);

// Throws if write_certificates() would, for the file's age or its cluster. It changes nothing.
void refuse_unusable(const Target& target, const JoinFile& file, bool replaces_any);

// Returns the configuration that is there afterwards, which may be the operator's own.
config::Config write_config(const Target& target, const JoinFile& file,
                            const files::HostPort& listen, Changes& changes);

// A valid set of the same cluster stays, unless it is an older join file's or `replaces_any`.
void write_certificates(const Target& target, const JoinFile& file, const config::Config& config,
                        bool replaces_any, Changes& changes);

}  // namespace kubefront::setup
