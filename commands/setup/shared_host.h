#pragma once

#include "commands/setup/changes.h"
#include "commands/setup/join_file.h"
#include "files/values.h"

// What `join` must mind on a host of several clusters. Everything here throws Error.
namespace kubefront::setup {

// Where a cluster that is here already, with the same port in its endpoint, has the router listen.
std::optional<files::HostPort> neighbours_listener(const Target& target, const JoinFile& file);

// Throws if this join would take another instance's name, port or virtual address.
void refuse_harm_to_neighbours(const Target& target, const JoinFile& file,
                               const files::HostPort& listen);

// Does nothing for a host's single instance, whose user comes with the package.
void add_cluster_user(const Target& target, Changes& changes);

}  // namespace kubefront::setup
