#pragma once

#include "certs/authority.h"
#include "proxy/client/objects.h"

// How a signer reaches the apiservers. Everything here throws Error.
namespace kubefront::signer {

// The first of `apiservers` that lets us in. It logs in as an administrator, with a front-proxy
// certificate that it makes for the moment, so a signer needs no kubeconfig that could expire.
client::Objects connect(const certs::CaSource& cas, const std::string& front_proxy_name,
                        const std::vector<std::string>& apiservers);

// Whether the apiserver takes a certificate of this name for a front proxy's.
bool is_front_proxy_name(const client::Objects& api, const certs::CaSource& cas,
                         const std::string& name);

// Lets the instances read the record, ask for certificates and follow the apiservers.
void grant_rights(const client::Objects& api);

}  // namespace kubefront::signer
