#pragma once

#include <string>
#include <vector>

#include "proxy/client/http.h"

// What an instance needs before pods may be sent to it.
namespace kubefront::pods {

// In Unix seconds; 0 if they never do, or do not say.
int64_t expiry_of(const client::Credentials& credentials);

// Those of the Service's IP and DNS names that `certificate` lacks. `dns_domain` may be empty.
std::vector<std::string> missing_names(X509* certificate, const std::string& service_ip,
                                       const std::string& dns_domain = {});
// The cause and the fix.
std::string explain_missing(const std::vector<std::string>& names);

// Empty unless kube-proxy would ignore the address.
std::string family_problem(const files::HostPort& advertise, const std::string& service_ip);

}  // namespace kubefront::pods
