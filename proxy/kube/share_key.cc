#include "proxy/kube/share_key.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "proxy/kube/url.h"

namespace kubefront::kube {
namespace {

struct BuiltIn {
  std::string_view prefix;  // with the version, since an aggregated API may add another
  std::string_view resources;
};

// kube-apiserver serves these itself, and gives each change a version of its own. Secrets are left
// out on purpose, and Events since several can expire in one version.
constexpr auto kBuiltIns = std::to_array<BuiltIn>({
    {"/api/v1/",
     "configmaps endpoints namespaces nodes persistentvolumeclaims persistentvolumes pods "
     "serviceaccounts services"},
    {"/apis/apps/v1/", "daemonsets deployments replicasets statefulsets"},
    {"/apis/coordination.k8s.io/v1/", "leases"},
    {"/apis/discovery.k8s.io/v1/", "endpointslices"},
    {"/apis/networking.k8s.io/v1/", "ingressclasses ingresses networkpolicies servicecidrs"},
    {"/apis/node.k8s.io/v1/", "runtimeclasses"},
    {"/apis/storage.k8s.io/v1/", "csidrivers csinodes storageclasses volumeattachments"},
});

bool has_word(std::string_view words, std::string_view word) {
  while (!words.empty()) {
    if (take_until(words, ' ') == word) return true;
  }
  return false;
}

bool is_built_in(const RequestClass& watch) {
  return watch.subresource.empty() && std::ranges::any_of(kBuiltIns, [&](const BuiltIn& each) {
           return watch.path.starts_with(each.prefix) && has_word(each.resources, watch.resource);
         });
}

// A CRD's group must have a dot.
bool may_be_custom(const RequestClass& watch) {
  return watch.subresource.empty() && watch.group.find('.') != std::string_view::npos &&
         watch.group != "events.k8s.io" && !is_built_in(watch);
}

}  // namespace

std::optional<CustomResource> custom_resource_of(const RequestClass& watch) {
  if (!may_be_custom(watch)) return std::nullopt;
  const std::string prefix = fmt::format("/apis/{}/", watch.group);
  if (!watch.path.starts_with(prefix)) return std::nullopt;
  std::string_view rest = watch.path.substr(prefix.size());
  return CustomResource{.api_service = fmt::format("{}.{}", take_until(rest, '/'), watch.group),
                        .definition = fmt::format("{}.{}", watch.resource, watch.group)};
}

std::string share_key(const RequestClass& watch, std::string_view target, std::string_view accept) {
  // These say where one client's watch starts and ends.
  constexpr std::string_view kOwn =
      "allowWatchBookmarks resourceVersion resourceVersionMatch sendInitialEvents timeout "
      "timeoutSeconds watch";
  if (watch.verb != Verb::kWatch || watch.unescaped ||
      (!is_built_in(watch) && !custom_resource_of(watch)))
    return {};
  std::string key(take_until(target, '?'));
  while (!target.empty()) {
    const std::string_view pair = take_until(target, '&');
    const std::string_view name = pair.substr(0, pair.find('='));
    if (has_word(kOwn, name)) continue;
    if (name != "labelSelector" && name != "fieldSelector") return {};
    key.append("&").append(pair);
  }
  return key.append("\n").append(accept);  // no target or field holds a line break
}

}  // namespace kubefront::kube
