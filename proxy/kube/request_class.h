#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace kubefront::kube {

enum class Verb : uint8_t {
  kGet,
  kList,
  kWatch,
  kCreate,
  kUpdate,
  kPatch,
  kDelete,
  kDeleteCollection,
  kConnect,
  kOther
};
inline constexpr size_t kVerbCount = 10;
std::string_view to_string(Verb verb);

// What a request asks for, as the apiserver reads it. Its views point into the target.
struct RequestClass {
  std::string_view path;  // with its escapes undone
  std::string_view group;
  std::string_view name_space;
  std::string_view resource;  // empty outside the API
  std::string_view subresource;
  std::unique_ptr<const std::string> unescaped;  // what they point into instead, if it has escapes
  Verb verb = Verb::kOther;
  Verb resource_verb = Verb::kOther;  // see authorized_verb()
  bool is_resource = false;
  bool bad_escape = false;    // in the path
  bool long_running = false;  // no response or idle deadline
  bool safe_read = false;     // by its method and path; a body or an upgrade may undo that
  bool proxied = false;       // the reply may come from a pod or node, not the apiserver
  bool cached_write = false;  // changes what apiservers cache for their own decisions
};

// `target` is the path and query as sent. Allocates only for a target with percent escapes.
RequestClass classify(std::string_view method, std::string_view target);

// The verb in RBAC and the audit log. Unlike Verb, it has no `connect`, and outside the resources
// it is the method. `storage` may come to hold it.
std::string_view authorized_verb(const RequestClass& request, std::string_view method,
                                 std::string& storage);

// Equal for all requests that one of the apiserver's watch caches serves.
size_t hash_of_resource(const RequestClass& request);

// "pods", "pods/log" or "leases.coordination.k8s.io"; the bare path outside the API.
std::string describe_resource(const RequestClass& request);

}  // namespace kubefront::kube
