#include "proxy/client/own_login.h"

#include "files/error.h"

namespace kubefront::client {

Server as_instance(const std::shared_ptr<const tls::Pki>& pki, const std::string& server_name,
                   const std::string& user_header) {
  if (!pki->front_proxy) throw Error("the pki folder has no front-proxy certificate");
  return {.name = server_name,
          .cas = {pki, &pki->cluster_cas},
          .credentials = {.certificate = {pki, &*pki->front_proxy},
                          .headers = {{user_header, kInstanceUser}}},
          .loop_guard = tls::LoopGuard::kTerminating};
}

}  // namespace kubefront::client
