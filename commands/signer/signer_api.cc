#include "commands/signer/signer_api.h"

#include <fmt/format.h>

#include "proxy/client/describe.h"
#include "proxy/client/own_login.h"
#include "proxy/config/config.h"
#include "proxy/renewal/api_objects.h"

namespace kubefront::signer {
namespace {

using nlohmann::json;

constexpr const char* kSignerUser = "kubefront:signer";
constexpr std::chrono::seconds kPatience{5};

client::Credentials login_of(const certs::CaSource& cas, const std::string& name) {
  const config::IdentityHeaders headers;
  return {.certificate = std::make_shared<tls::KeyPair>(
              certs::Authority(cas.front_proxy)
                  .sign({.common_name = name}, tls::generate_ecdsa_key(), std::chrono::hours(1))),
          .headers = {{headers.user, kSignerUser}, {headers.group, "system:masters"}}};
}

// With one CA for both, a certificate that is no front proxy's logs in as a client of that name.
bool logs_in(const client::Server& server) {
  client::Request review = client::self_review_request();
  review.timeout = kPatience;
  const client::Reply reply = client::send(server, review);
  if (reply.succeeded()) return client::parse_self_review(reply.body).name == kSignerUser;
  if (reply.status == 401) return false;
  throw Error(client::describe_failure(reply));
}

void keep(const client::Objects& api, const std::string& plural, const std::string& kind,
          json object) {
  const client::Resource resource{
      fmt::format("/apis/rbac.authorization.k8s.io/v1/{}/{}", plural, client::kInstanceUser),
      fmt::format("the {} {}", kind, client::kInstanceUser)};
  const std::optional<json> present = api.get(resource);
  if (present) {
    json wanted = *present;
    wanted.update(object);
    if (wanted != *present) api.merge(resource, object);
    return;
  }
  object.update({{"apiVersion", "rbac.authorization.k8s.io/v1"},
                 {"kind", kind},
                 {"metadata", {{"name", client::kInstanceUser}}}});
  api.create(resource, object);
}

json rule(const char* group, const char* resource, const std::vector<std::string>& verbs) {
  return {{"apiGroups", json::array({group})},
          {"resources", json::array({resource})},
          {"verbs", verbs}};
}

}  // namespace

client::Objects connect(const certs::CaSource& cas, const std::string& front_proxy_name,
                        const std::vector<std::string>& apiservers) {
  client::Server server{.name = config::Config().backend_server_name,
                        .cas = std::make_shared<certs::Certificates>(cas.read_cluster_cas()),
                        .credentials = login_of(cas, front_proxy_name),
                        .loop_guard = tls::LoopGuard::kTerminating};
  std::vector<std::string> problems;
  for (const std::string& address : apiservers) {
    try {
      server.address = files::parse_host_port(address);
      if (!logs_in(server)) throw Error("it takes no front proxy of this name, CA or headers");
      const client::Objects api{.server = server, .timeout = kPatience};
      api.get(renewal::record_resource());  // it may have lost etcd
      return api;
    } catch (const Error& error) {
      problems.push_back(fmt::format("{}: {}", address, error.what()));
    }
  }
  throw Error(fmt::format("no apiserver can be used ({})", fmt::join(problems, "; ")));
}

bool is_front_proxy_name(const client::Objects& api, const certs::CaSource& cas,
                         const std::string& name) {
  client::Server server = api.server;
  server.credentials = login_of(cas, name);
  return logs_in(server);
}

void grant_rights(const client::Objects& api) {
  json record = rule("", "configmaps", {"get"});
  record["resourceNames"] = json::array({renewal::kRecordName});
  keep(api, "clusterroles", "ClusterRole",
       {{"rules",
         json::array({record,
                      rule("certificates.k8s.io", "certificatesigningrequests", {"create", "get"}),
                      rule("discovery.k8s.io", "endpointslices", {"list", "watch"})})}});
  const auto named = [](const char* kind) {
    return json{
        {"apiGroup", "rbac.authorization.k8s.io"}, {"kind", kind}, {"name", client::kInstanceUser}};
  };
  keep(api, "clusterrolebindings", "ClusterRoleBinding",
       {{"roleRef", named("ClusterRole")}, {"subjects", json::array({named("User")})}});
}

}  // namespace kubefront::signer
