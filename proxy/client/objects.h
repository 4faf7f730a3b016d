#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "files/error.h"
#include "proxy/client/api.h"

namespace kubefront::client {

// One object, or a list of them.
struct Resource {
  std::string path;
  std::string title;  // for messages
};

// The object has changed since it was read.
class Conflict : public Error {
 public:
  using Error::Error;
};

// The apiserver does not accept our credentials (401), or they lack a right (403).
struct Refusal : Error {
  Refusal(const std::string& problem, int code) : Error(problem), status(code) {}

  int status;
};

// Kubernetes objects as JSON. Every call throws Error, and gives nothing for an absent object.
struct Objects {
  std::optional<nlohmann::json> get(const Resource& resource) const;
  // Calls `visit` for each item, a page at a time.
  void list(const Resource& resource,
            const std::function<void(const nlohmann::json&)>& visit) const;
  std::optional<nlohmann::json> merge(const Resource& resource, const nlohmann::json& patch) const;
  // By server-side apply, which a Role can grant for one name. It cannot do that for a POST.
  void create(const Resource& resource, const nlohmann::json& object) const;
  // Throws Conflict if it exists.
  void post(const Resource& collection, const nlohmann::json& object) const;
  void remove(const Resource& resource) const;

  Server server;
  Write write = Write::kForReal;
  std::chrono::milliseconds timeout = Request().timeout;
  std::stop_token stop;
};

// Null if it is absent. Go writes an empty list as null, or leaves it out.
const nlohmann::json& member(const nlohmann::json& object, std::string_view pointer);
// Empty unless it is a string.
std::string text_of(const nlohmann::json& object, std::string_view pointer);

}  // namespace kubefront::client
