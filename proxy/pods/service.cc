#include "proxy/pods/service.h"

#include <fmt/format.h>

#include "proxy/discovery/endpoint_slice.h"
#include "proxy/kube/url.h"

namespace kubefront::pods {
namespace {

using nlohmann::json;

constexpr const char* kOwnName = "kubefront";
constexpr std::string_view kClaimPrefix = "instance-";

client::Resource in_default(std::string_view api, std::string_view kind, std::string_view plural,
                            std::string_view name) {
  return {fmt::format("{}/namespaces/default/{}/{}", api, plural, name),
          fmt::format("{} default/{}", kind, name)};
}

client::Resource slice_named(std::string_view name) {
  return in_default("/apis/discovery.k8s.io/v1", "EndpointSlice", "endpointslices", name);
}

Claims claims_in(const std::optional<json>& lease) {
  Claims claims;
  if (!lease) return claims;
  for (const auto& item : client::member(*lease, "/metadata/annotations").items()) {
    if (!item.key().starts_with(kClaimPrefix)) continue;
    const std::string value = client::text_of(item.value(), "");
    std::string_view words = value;
    try {
      const files::HostPort address = files::parse_host_port(kube::take_until(words, ' '));
      claims[item.key().substr(kClaimPrefix.size())] = {address, std::string(words)};
    } catch (const Error&) {
      // Someone else's annotation must not stop the heartbeats.
    }
  }
  return claims;
}

}  // namespace

client::Resource own_slice() {
  return slice_named(kOwnName);
}

client::Resource apiservers_slice() {
  return slice_named("kubernetes");
}

client::Resource apiservers_endpoints() {
  return in_default("/api/v1", "Endpoints", "endpoints", "kubernetes");
}

client::Resource heartbeat_lease() {
  return in_default("/apis/coordination.k8s.io/v1", "Lease", "leases", kOwnName);
}

std::string read_service_ip(const client::Objects& api) {
  const client::Resource service = in_default("/api/v1", "Service", "services", "kubernetes");
  std::string ip =
      files::canonical_ip(client::text_of(api.get(service).value_or(json()), "/spec/clusterIP"));
  if (ip.empty()) throw Error(service.title + " does not exist yet");
  return ip;
}

Slice read_slice(const client::Objects& api, const client::Resource& slice) {
  const json object = api.get(slice).value_or(json());
  return {discovery::ready_addresses(object), client::text_of(object, "/metadata/resourceVersion")};
}

void write_own_slice(const client::Objects& api, const Slice& before, const Addresses& addresses) {
  json slice;
  slice["metadata"]["labels"] = {{"kubernetes.io/service-name", "kubernetes"},
                                 {"endpointslice.kubernetes.io/managed-by", kOwnName}};
  slice["endpoints"] = json::array();
  for (const files::HostPort& address : addresses) {
    slice["endpoints"].push_back(
        {{"addresses", json::array({address.host})}, {"conditions", {{"ready", true}}}});
    // The Service finds its port by this name.
    slice["ports"][0] = {{"name", "https"}, {"protocol", "TCP"}, {"port", address.port}};
    slice["addressType"] = address.host.find(':') == std::string::npos ? "IPv4" : "IPv6";
  }
  if (before.version.empty()) {
    slice.update({{"apiVersion", "discovery.k8s.io/v1"}, {"kind", "EndpointSlice"}});
    slice["metadata"]["name"] = kOwnName;
    return api.create(own_slice(), slice);
  }
  slice["metadata"]["resourceVersion"] = before.version;
  if (!api.merge(own_slice(), slice)) throw client::Conflict("the slice has just been deleted");
}

Claims read_claims(const client::Objects& api) {
  return claims_in(api.get(heartbeat_lease()));
}

Claims update_claims(const client::Objects& api, const Claims& renewed,
                     const std::vector<std::string>& dropped) {
  json patch;
  json& annotations = patch["metadata"]["annotations"] = json::object();
  for (const std::string& instance : dropped) {
    annotations[std::string(kClaimPrefix) + instance] = nullptr;
  }
  for (const auto& [instance, claim] : renewed) {
    annotations[std::string(kClaimPrefix) + instance] =
        claim.address.to_string() + " " + claim.heartbeat;
  }
  const std::optional<json> lease = api.merge(heartbeat_lease(), patch);
  if (lease || renewed.empty()) return claims_in(lease);
  api.create(heartbeat_lease(), {{"apiVersion", "coordination.k8s.io/v1"},
                                 {"kind", "Lease"},
                                 {"metadata", {{"name", kOwnName}}}});
  return claims_in(api.merge(heartbeat_lease(), patch));
}

}  // namespace kubefront::pods
