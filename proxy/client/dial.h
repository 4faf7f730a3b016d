#pragma once

#include <chrono>
#include <stop_token>
#include <string>
#include <vector>

#include "files/values.h"
#include "proxy/base/descriptor.h"

namespace kubefront::client {

// `host` in its usual spelling if it is an IP address, else empty.
std::string canonical_ip(const std::string& host);

struct Lookup {
  std::vector<std::string> addresses;  // in the resolver's order, each once
  std::string problem;                 // why there is none
};

// Blocks for as long as the system's resolver does.
Lookup look_up(const std::string& host);

struct Dialed {
  Descriptor socket;    // blocking
  std::string problem;  // why there is none
};

// Connects to the first of `addresses` that accepts.
Dialed dial(const std::vector<std::string>& addresses, uint16_t port,
            std::chrono::steady_clock::time_point deadline, const std::stop_token& stop);

}  // namespace kubefront::client
