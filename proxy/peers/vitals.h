#pragma once

#include <map>
#include <string>
#include <vector>

namespace kubefront::peers {

// What a process says of itself twice a second.
struct Vitals {
  std::string version;
  std::string file_rules;             // a digest
  std::vector<std::string> backends;  // addresses, in order
  // By the name of a throttle: requests a second, for each of its keys.
  std::map<std::string, std::vector<std::pair<uint64_t, double>>> demand;
};

// Another instance, or an old process of this one.
struct Instance {
  std::string title() const { return name.empty() ? address : name + " (" + address + ")"; }

  std::string name;
  std::string address;
  bool is_old_process = false;
  bool is_linked = false;
  std::string problem;  // why it is not linked, or has not answered
};

}  // namespace kubefront::peers
