#pragma once

#include "proxy/client/http.h"

namespace kubefront::client {

// Whom an instance's own requests run as. `kubefront certs sign` grants this user its few rights.
inline constexpr const char* kInstanceUser = "kubefront:instance";

// Logs in with the set's front-proxy certificate. The caller sets the address. Throws Error.
Server as_instance(const std::shared_ptr<const tls::Pki>& pki, const std::string& server_name,
                   const std::string& user_header);

}  // namespace kubefront::client
