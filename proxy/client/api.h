#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proxy/client/http.h"

// The few Kubernetes objects that `doctor` and `adopt` use. Every function here throws Error.
namespace kubefront::client {

struct ObjectName {
  std::string name_space;
  std::string name;

  std::string to_string() const { return name_space + "/" + name; }
};

struct ConfigMap {
  ObjectName id;
  std::string uid;
  std::string version;
  std::map<std::string, std::string> data;
  std::string json;  // the whole object
};

// Nothing if it does not exist.
std::optional<ConfigMap> read_config_map(const Server& server, const ObjectName& id);

enum class Write { kForReal, kDryRun };

// Sets one key. Fails if the object has changed since it was read.
void update_config_map(const Server& server, const ConfigMap& map, const std::string& key,
                       const std::string& value, Write write);

// The UID of the kube-system namespace, which tells two clusters apart even if they share a CA.
std::string read_cluster_id(const Server& server, Request request = {});

struct Version {
  std::string text;  // such as v1.34.3
  int minor = 0;     // of the API that it serves, which it may be emulating
};
Version parse_version(const std::string& body);

struct UserInfo {
  std::string name;
  std::vector<std::string> groups;
  std::vector<std::string> extra_keys;
  std::string uid;
};

// Asks the apiserver who it thinks we are. Nothing is stored.
Request self_review_request();
UserInfo parse_self_review(const std::string& body);

}  // namespace kubefront::client
