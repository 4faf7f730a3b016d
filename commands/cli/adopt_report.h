#pragma once

#include <string>
#include <vector>

namespace kubefront::cli {

// What one run of `adopt` did, or would do.
struct AdoptReport {
  struct Change {
    std::string object;  // a ConfigMap, an EndpointSlice or a file
    std::string key;
    std::string before;
    std::string after;
  };

  std::vector<Change> changes;
  std::vector<std::string> notes;
  bool applied = false;  // this run changed something
  std::string backup;
  std::string next_steps;
  std::string step;  // of a move of pods, before this run

  std::string to_json() const;
};

}  // namespace kubefront::cli
