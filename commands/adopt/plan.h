#pragma once

#include <string>
#include <vector>

#include "proxy/client/api.h"

namespace kubefront::adopt {

struct Change {
  client::ConfigMap map;  // as it is now
  std::string key;
  std::string after;

  const std::string& before() const { return map.data.at(key); }
};

// Takes addresses out of the `kubernetes` Service. Their owners put back any that are alive, so
// this needs no backup.
struct Removal {
  std::string object;
  std::vector<files::HostPort> addresses;
  std::function<void(client::Write)> apply;
};

// What `adopt` would do to one cluster.
struct Plan {
  std::string cluster_id;
  std::vector<Change> changes;
  std::vector<Removal> removals;
  std::vector<std::string> notes;  // on the objects that stay as they are
  // Set if it moves pods: where the cluster can be reached with no kubefront.
  std::optional<std::vector<files::HostPort>> apiservers;
};

}  // namespace kubefront::adopt
