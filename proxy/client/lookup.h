#pragma once

#include <string>
#include <vector>

namespace kubefront::client {

struct Lookup {
  std::vector<std::string> addresses;  // in the resolver's order, each once
  std::string problem;                 // why there is none
};

// Blocks for as long as the system's resolver does.
Lookup look_up(const std::string& host);

}  // namespace kubefront::client
