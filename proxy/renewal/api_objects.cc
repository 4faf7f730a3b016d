#include "proxy/renewal/api_objects.h"

#include "certs/instance_name.h"
#include "proxy/client/describe.h"
#include "tls/base64.h"
#include "tls/pem.h"
#include "tls/signing.h"

namespace kubefront::renewal {
namespace {

using client::text_of;

constexpr const char* kRequests = "/apis/certificates.k8s.io/v1/certificatesigningrequests";

}  // namespace

client::Resource record_resource() {
  return {std::string("/api/v1/namespaces/kube-system/configmaps/") + kRecordName,
          std::string("the ConfigMap kube-system/") + kRecordName};
}

client::Resource requests_resource(const std::string& query) {
  return {kRequests + (query.empty() ? "" : "?" + query), "certificate signing requests"};
}

client::Resource request_resource(const std::string& name) {
  return {std::string(kRequests) + "/" + name, "the certificate signing request " + name};
}

std::string name_for(const certs::RenewalRequest& request) {
  return "kubefront-" + certs::key_digest(request.keys.front_proxy.get()).substr(0, 16);
}

// The signer reads only the annotations, since nothing signs the rest.
nlohmann::json request_object(const certs::RenewalRequest& request,
                              const tls::KeyPair& front_proxy) {
  const certs::Sealed sealed = request.seal(front_proxy);
  const tls::RequestPtr shown =
      tls::make_request({.common_name = tls::common_name_of(front_proxy.chain.front().get())},
                        request.keys.front_proxy.get());
  return {{"metadata",
           {{"name", name_for(request)},
            {"annotations",
             {{"kubefront.local/request", sealed.text},
              {"kubefront.local/signature", sealed.signature}}}}},
          {"spec",
           {{"signerName", kSignerName},
            {"usages", nlohmann::json::array({"digital signature", "client auth"})},
            {"request", tls::to_base64(tls::to_pem(shown.get()))}}}};
}

certs::Sealed request_in(const nlohmann::json& object) {
  return {text_of(object, "/metadata/annotations/kubefront.local~1request"),
          text_of(object, "/metadata/annotations/kubefront.local~1signature")};
}

std::string answer_in(const nlohmann::json& object) {
  return tls::from_base64(text_of(object, "/status/certificate")).value_or("");
}

std::optional<std::string> refusal_in(const nlohmann::json& object) {
  for (const nlohmann::json& condition : client::member(object, "/status/conditions")) {
    const std::string type = text_of(condition, "/type");
    if (type == "Denied" || type == "Failed")
      return client::one_line(text_of(condition, "/message"));
  }
  return std::nullopt;
}

}  // namespace kubefront::renewal
