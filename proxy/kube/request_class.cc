#include "proxy/kube/request_class.h"

#include <algorithm>
#include <array>
#include <boost/container_hash/hash.hpp>

#include "proxy/base/ascii.h"
#include "proxy/kube/url.h"

namespace kubefront::kube {
namespace {

using namespace std::string_view_literals;

// A path as the apiserver's RequestInfo splits it.
struct ApiPath {
  bool is_resource = false;
  std::string_view prefix;  // the legacy `watch` or `proxy`
  std::string_view group;
  std::string_view name_space;
  std::string_view resource;
  std::string_view name;
  std::string_view subresource;
};

ApiPath split_path(std::string_view path) {
  while (path.starts_with('/')) path.remove_prefix(1);
  while (path.ends_with('/')) path.remove_suffix(1);
  ApiPath api;
  const std::string_view root = take_until(path, '/');
  if (root == "apis") {
    api.group = take_until(path, '/');
  } else if (root != "api") {
    return {};
  }
  take_until(path, '/');  // the version
  if (path.empty()) return {};
  api.is_resource = true;

  api.resource = take_until(path, '/');
  if ((api.resource == "watch" || api.resource == "proxy") && !path.empty()) {
    api.prefix = api.resource;
    api.resource = take_until(path, '/');
  }
  api.name = take_until(path, '/');
  const bool has_third = !path.empty();
  api.subresource = take_until(path, '/');
  if (api.resource == "namespaces") api.name_space = api.name;
  if (api.resource == "namespaces" && has_third && api.subresource != "status" &&
      api.subresource != "finalize") {
    api.resource = api.subresource;
    api.name = take_until(path, '/');
    api.subresource = take_until(path, '/');
  }
  if (api.prefix == "proxy") api.subresource = "proxy";
  return api;
}

bool connects(std::string_view subresource) {
  return subresource == "exec" || subresource == "attach" || subresource == "portforward" ||
         subresource == "proxy";
}

// What authorization, admission and routing read from an informer rather than from etcd.
// Subresources are left out: controllers and kubelets write status and tokens all day.
bool is_cached_for_decisions(const ApiPath& api) {
  constexpr std::array kGroups{"rbac.authorization.k8s.io"sv, "apiextensions.k8s.io"sv,
                               "apiregistration.k8s.io"sv, "admissionregistration.k8s.io"sv,
                               "flowcontrol.apiserver.k8s.io"sv};
  constexpr std::array kResources{"namespaces"sv,     "serviceaccounts"sv, "limitranges"sv,
                                  "resourcequotas"sv, "priorityclasses"sv, "runtimeclasses"sv,
                                  "storageclasses"sv, "ingressclasses"sv};
  if (!api.subresource.empty()) return false;
  const bool built_in = api.group.empty() || api.group.ends_with(".k8s.io");
  return std::find(kGroups.begin(), kGroups.end(), api.group) != kGroups.end() ||
         (built_in &&
          std::find(kResources.begin(), kResources.end(), api.resource) != kResources.end());
}

Verb read_verb(const ApiPath& api, std::string_view method, std::string_view query) {
  if (!api.is_resource) return Verb::kGet;
  const bool streams = method == "GET";
  if (api.prefix == "watch" && streams) return Verb::kWatch;
  if (!api.name.empty()) return Verb::kGet;
  return streams && query_flag(query, "watch").value_or(false) ? Verb::kWatch : Verb::kList;
}

Verb write_verb(const ApiPath& api, std::string_view method) {
  if (!api.is_resource) return Verb::kOther;
  if (method == "POST") return Verb::kCreate;
  if (method == "PUT") return Verb::kUpdate;
  if (method == "PATCH") return Verb::kPatch;
  if (method == "DELETE") return api.name.empty() ? Verb::kDeleteCollection : Verb::kDelete;
  return Verb::kOther;
}

// kConnect stands for the legacy `proxy` prefix.
Verb resource_verb(const ApiPath& api, std::string_view method, std::string_view query) {
  if (!api.prefix.empty()) return api.prefix == "watch" ? Verb::kWatch : Verb::kConnect;
  return method == "GET" || method == "HEAD" ? read_verb(api, "GET", query)
                                             : write_verb(api, method);
}

}  // namespace

std::string_view to_string(Verb verb) {
  constexpr std::array<std::string_view, kVerbCount> kNames{
      "get",     "list", "watch", "create", "update", "patch", "delete", "deletecollection",
      "connect", "other"};
  return kNames[static_cast<size_t>(verb)];
}

RequestClass classify(std::string_view method, std::string_view target) {
  RequestClass request{.path = take_until(target, '?')};
  const std::string_view query = target;
  const Unescaped path(request.path, Unescaped::Part::kPath);
  request.bad_escape = !path.valid();
  if (path.text().data() != request.path.data()) {
    request.unescaped = std::make_unique<std::string>(path.text());
    request.path = *request.unescaped;
  }
  const ApiPath api = split_path(request.path);
  request.group = api.group;
  request.name_space = api.name_space;
  request.resource = api.resource;
  request.subresource = api.subresource;

  if (connects(api.subresource)) {
    request.verb = Verb::kConnect;
    request.proxied = true;
  } else if (method == "GET" || method == "HEAD") {
    request.verb = read_verb(api, method, query);
    request.safe_read = true;
  } else {
    request.verb = write_verb(api, method);
    request.cached_write = request.verb != Verb::kOther && is_cached_for_decisions(api);
  }
  request.is_resource = api.is_resource;
  const bool is_usual = method == "GET" && !request.proxied;  // spares a second look at the query
  request.resource_verb = is_usual ? request.verb : resource_verb(api, method, query);
  request.long_running = request.verb == Verb::kWatch || request.verb == Verb::kConnect ||
                         api.subresource == "log" || request.path.starts_with("/debug/pprof/");
  return request;
}

std::string_view authorized_verb(const RequestClass& request, std::string_view method,
                                 std::string& storage) {
  if (!request.is_resource) {
    storage.resize(method.size());
    std::ranges::transform(method, storage.begin(), ascii::lower);
    return storage;
  }
  if (request.resource_verb == Verb::kConnect) return "proxy";
  return request.resource_verb == Verb::kOther ? "" : to_string(request.resource_verb);
}

size_t hash_of_resource(const RequestClass& request) {
  size_t hash = std::hash<std::string_view>()(request.group);
  boost::hash_combine(hash, std::hash<std::string_view>()(request.resource));
  return hash;
}

std::string describe_resource(const RequestClass& request) {
  if (request.resource.empty()) return std::string(request.path);
  std::string description(request.resource);
  if (!request.group.empty()) description.append(".").append(request.group);
  if (!request.subresource.empty()) description.append("/").append(request.subresource);
  return description;
}

}  // namespace kubefront::kube
