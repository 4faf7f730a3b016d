#pragma once

#include <string>

#include "tls/handles.h"

// An instance gets its name with the first certificate that a signer gives it, and keeps it. The
// name is in the organization of the front-proxy certificate, which an apiserver ignores there.
namespace kubefront::certs {

// The organization in a join file's certificate.
inline constexpr const char* kJoinLabel = "kubefront:join";

std::string label_of_instance(const std::string& name);
// Empty if no signer has issued it.
std::string instance_name_of(const X509* front_proxy);

// HOST-ORIGIN-SUFFIX. ORIGIN stands for the key with which the instance first asked, so that
// retiring the instance retires that key too.
std::string new_instance_name(const std::string& host, const X509* first, const EVP_PKEY* new_key);
bool has_origin(const std::string& name, const X509* first);

// Of the public half.
std::string key_digest(const EVP_PKEY* key);

}  // namespace kubefront::certs
