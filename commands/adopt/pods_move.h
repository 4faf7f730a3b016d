#pragma once

#include "commands/adopt/backup.h"

// Takes the apiservers out of the `kubernetes` Service, and puts them back. The operator restarts
// them, so each run looks at where the cluster stands, and plans the next step. Throws Error.
namespace kubefront::adopt {

struct PodsStep {
  Plan plan;
  std::string name;        // for scripts: not_started, restarting, leftover, moved; or on the way
                           // back, returning, instances_listed, restored
  std::string standing;    // the same in a sentence
  std::string next_steps;  // once the plan is applied
};

// Refuses unless pods can use every listed instance, and if other software would be harmed. With
// `force` that harm is accepted, and a listed apiserver that has no pod counts as a leftover, even
// if it answers.
PodsStep plan_pods_move(const client::Server& server, bool force);

// With `force`, one apiserver that is back is enough to take the instances out.
PodsStep plan_pods_return(const client::Server& server, const Backup& backup, bool force);

// `server`, or if that does not work, one of the backup's apiservers with the same credentials.
client::Server reach_cluster(const client::Server& server, const Backup& backup);

}  // namespace kubefront::adopt
