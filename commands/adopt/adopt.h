#pragma once

#include <filesystem>
#include <string>

#include "commands/adopt/backup.h"
#include "commands/adopt/plan.h"

// Moves a live cluster to a new endpoint, and back. `server` is an administrator's kubeconfig.
// Everything here throws Error.
namespace kubefront::adopt {

Plan plan_adoption(const client::Server& server, const files::HostPort& endpoint);

// Without `force`, refuses to undo what someone else has changed since the backup.
Plan plan_restoration(const client::Server& server, const Backup& backup, bool force);

// Adds a change, or a note that there is none.
void add_change(Plan& plan, const client::ConfigMap& map, const std::string& key,
                std::string after);
void refuse_other_cluster(const Plan& plan, const Backup& backup);

std::string describe(const Plan& plan);

// Passes only if clients that trust the cluster's CA reach this same cluster at `endpoint`.
void verify_endpoint(const client::Server& server, const files::HostPort& endpoint,
                     const std::string& cluster_id);

// Why nothing was changed, and the fix, for an address that gave this reply to /readyz.
std::string explain_unusable(const client::Reply& reply, const files::HostPort& endpoint);

// Changes nothing unless the apiserver would take every change and the backup is on disk.
// An empty `backup` asks for none.
void apply_plan(const client::Server& server, const Plan& plan,
                const std::filesystem::path& backup);

// What the operator must still do on the nodes.
std::string remaining_steps(const files::HostPort& endpoint);

}  // namespace kubefront::adopt
