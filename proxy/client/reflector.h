#pragma once

#include <nlohmann/json_fwd.hpp>

#include "proxy/client/http.h"

namespace kubefront::client {

// Lists a collection and then follows its changes, as an informer does.
struct Reflector {
  // Blocks until it is stopped. Throws Error when it can no longer follow without a new list.
  void run() const;

  Server server;
  std::string path;  // with no query
  bool reads_only_metadata = false;
  std::stop_token stop;

  std::function<void(const nlohmann::json& object)> on_item;
  std::function<void()> on_listed;
  std::function<void(const nlohmann::json& object, bool is_deleted)> on_change;
};

}  // namespace kubefront::client
