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

// What `adopt` would do to one cluster.
struct Plan {
  std::string cluster_id;
  std::vector<Change> changes;
  std::vector<std::string> notes;  // on the objects that stay as they are
};

}  // namespace kubefront::adopt
