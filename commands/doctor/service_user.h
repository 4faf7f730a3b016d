#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "proxy/config/config.h"

// Root can read any file, so only a look as the service's own user tells whether that can.
namespace kubefront::doctor {

inline constexpr const char* kPackagesConfig = "/etc/kubefront/kubefront.yaml";

struct User {
  uid_t uid = 0;
  gid_t gid = 0;
  std::string name;
};

// That of the running process if there is one, the package's for its file, or else the owner of the
// `state_dir`. Failing those, the user of this command.
User service_user(const config::Config& config);
// Only root can look as another user.
bool can_act_as(const User& user);

struct FileProblem {
  std::string fact;
  std::string fix;
};
// The files and folders that exist, and that the service needs but may not use. It changes the ids
// of the whole process meanwhile, so no other thread may run.
std::vector<FileProblem> files_denied_to(const User& user, const config::Config& config);

}  // namespace kubefront::doctor
