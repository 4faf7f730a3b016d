#pragma once

#include <filesystem>
#include <vector>

#include "certs/issue.h"

// For CAs whose keys are elsewhere: signing requests go out, certificates come back.
// Everything here throws Error.
namespace kubefront::certs {

// Writes new keys, their requests, and the CAs' certificates.
void request_new_set(FolderUpdate& update, const Order& order, const CaSource& cas);

// Writes requests for the keys in use, and changes nothing that the proxy reads.
void request_renewal(FolderUpdate& update, const Order& order);

struct SignedFiles {
  std::filesystem::path server;
  std::filesystem::path front_proxy;
  std::vector<std::filesystem::path> chains;  // intermediate CAs that came apart
  CaSource cas;
};

// Checks the certificates against the folder's keys and requests, then installs them.
CertificateSet accept_signed(FolderUpdate& update, const SignedFiles& files);

}  // namespace kubefront::certs
