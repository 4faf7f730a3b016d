#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tls/pki.h"

// How two instances know each other: one offers a protocol of our own, and both then present their
// front-proxy certificates. No other credential would do, since the API signs client and serving
// certificates of the cluster's CA on request. An apiserver has such a certificate too, and can be
// made to dial us, but it never offers this protocol.
namespace kubefront::tls {

// An ALPN list. The name is part of the protocol between releases.
inline constexpr std::string_view kOfferPeer = "\x10kubefront-peer/1";

// Empty if `presented` is, at that time, a front-proxy certificate of our CA and of our name.
std::string why_no_peer(const Pki& own, const std::vector<CertificatePtr>& presented, int64_t time);

}  // namespace kubefront::tls
