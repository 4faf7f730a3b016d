#pragma once

#include "certs/renewal_record.h"
#include "proxy/client/objects.h"

// Where the messages of certs/renewal_record.h are in the API. The names join different releases.
namespace kubefront::renewal {

inline constexpr const char* kSignerName = "kubefront.local/instance";
inline constexpr const char* kRecordName = "kubefront-renewal";

// A ConfigMap in kube-system, whose data is a Sealed.
client::Resource record_resource();
client::Resource requests_resource(const std::string& query = "");
// `name` may end in a subresource.
client::Resource request_resource(const std::string& name);

// It follows from the signed keys, so a copy under another name is known for one.
std::string name_for(const certs::RenewalRequest& request);
nlohmann::json request_object(const certs::RenewalRequest& request,
                              const tls::KeyPair& front_proxy);
certs::Sealed request_in(const nlohmann::json& object);
// Empty until it is issued.
std::string answer_in(const nlohmann::json& object);
// Why it was denied, or has failed.
std::optional<std::string> refusal_in(const nlohmann::json& object);

}  // namespace kubefront::renewal
