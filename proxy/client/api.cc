#include "proxy/client/api.h"

#include <fmt/format.h>

#include <charconv>
#include <nlohmann/json.hpp>

#include "files/error.h"
#include "proxy/client/describe.h"
#include "proxy/client/objects.h"

namespace kubefront::client {
namespace {

using nlohmann::json;

template <class Reader>
auto parse(const std::string& body, std::string_view what, Reader read) {
  try {
    return read(json::parse(body));
  } catch (const json::exception&) {
    throw Error(fmt::format("the reply is not {}; is that an apiserver?", what));
  }
}

Resource config_map_named(const ObjectName& id) {
  return {fmt::format("/api/v1/namespaces/{}/configmaps/{}", id.name_space, id.name),
          id.to_string()};
}

int leading_number(const std::string& text) {
  int number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

}  // namespace

std::optional<ConfigMap> read_config_map(const Server& server, const ObjectName& id) {
  const std::optional<json> found = Objects{server}.get(config_map_named(id));
  if (!found) return std::nullopt;
  const std::string text = found->dump();
  return parse(text, "a ConfigMap", [&](const json& object) {
    return ConfigMap{.id = id,
                     .uid = object.at("metadata").at("uid"),
                     .version = object.at("metadata").at("resourceVersion"),
                     .data = object.value("data", std::map<std::string, std::string>()),
                     .json = text};
  });
}

void update_config_map(const Server& server, const ConfigMap& map, const std::string& key,
                       const std::string& value, Write write) {
  json patch;
  patch["metadata"]["resourceVersion"] = map.version;
  patch["data"][key] = value;
  if (!Objects{server, write}.merge(config_map_named(map.id), patch)) {
    throw Error(map.id.to_string() + " has just been deleted");
  }
}

std::string read_cluster_id(const Server& server, Request request) {
  request.path = "/api/v1/namespaces/kube-system";
  const Reply reply = send(server, request);
  if (!reply.succeeded()) {
    throw Error(fmt::format("cannot read the kube-system namespace at {}: {}",
                            server.address.to_string(), describe_failure(reply)));
  }
  return parse(reply.body, "a Namespace", [](const json& object) {
    return object.at("metadata").at("uid").get<std::string>();
  });
}

Version parse_version(const std::string& body) {
  return parse(body, "a Kubernetes version", [](const json& info) {
    Version version{one_line(info.at("gitVersion").get<std::string>()),
                    leading_number(info.value("minor", ""))};
    const int emulated = leading_number(info.value("emulationMinor", ""));
    if (emulated != 0 && emulated != version.minor) {
      version = {fmt::format("{} emulating 1.{}", version.text, emulated), emulated};
    }
    return version;
  });
}

Request self_review_request() {
  return {.method = "POST",
          .path = "/apis/authentication.k8s.io/v1/selfsubjectreviews",
          .headers = {{"Content-Type", "application/json"}},
          .body = R"({"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"})"};
}

UserInfo parse_self_review(const std::string& body) {
  return parse(body, "a SelfSubjectReview", [](const json& review) {
    const json& info = review.at("status").at("userInfo");
    UserInfo user{info.value("username", ""), info.value("groups", std::vector<std::string>())};
    user.uid = info.value("uid", "");
    const json extra = info.value("extra", json::object());
    for (const auto& item : extra.items()) user.extra_keys.push_back(item.key());
    return user;
  });
}

}  // namespace kubefront::client
