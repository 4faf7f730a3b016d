#pragma once

#include <memory>
#include <string>

#include "proxy/cluster/pki_folder.h"
#include "proxy/route/keyring.h"
#include "proxy/trust/trust_monitor.h"

namespace kubefront::cluster {

// The pki folder, less what the apiservers do not accept, ready for use. Immutable, and shared
// between threads.
struct Credentials : route::Keyring {
  // It takes over the parts of `previous` that have not changed, since a new `backend_tls` moves
  // every watch, and a new `verifier` has every client's certificate verified again. Throws Error.
  Credentials(const config::Config& config, PkiFolderPtr files,
              const trust::Accepted& accepted = {}, const Credentials* previous = nullptr);

  PkiFolderPtr folder;
  std::string backend_server_name;
  std::shared_ptr<X509> certificate;  // server.crt; none in passthrough mode
};

using CredentialsPtr = std::shared_ptr<const Credentials>;

}  // namespace kubefront::cluster
