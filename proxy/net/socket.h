#pragma once

#include <string>
#include <vector>

#include "proxy/base/clock.h"
#include "proxy/base/descriptor.h"
#include "proxy/net/address.h"

// Non-blocking TCP sockets. On failure the descriptor is empty and `error` holds errno.
namespace kubefront::net {

// `beside` are sockets of ours on the same port, whose address may overlap this one.
Descriptor listen_on(const Address& address, bool ipv6_only, const std::vector<int>& beside,
                     int& error);

// The connection completes later; until then, sending would block.
Descriptor start_connect(const Address& address, int& error);
// Once that socket is writable: 0, or errno.
int connect_result(int fd);

// The address of this host from which it would reach `remote`. Empty if there is no route.
std::string local_ip_towards(const Address& remote);
std::string host_name();

// Whether a connection from this host to `address` would come to a socket bound to `listener`.
bool leads_to(const Address& listener, const Address& address);

// Sends without delay, and lets the kernel probe a peer that has been silent for `keepalive`,
// and drop it at twice that. Accepted sockets inherit this from their listener.
void tune(int fd, Duration keepalive);

// The kernel probes only idle connections. This notices a peer that acknowledges none of our
// data, and spares one that is merely not reading.
bool peer_vanished(int fd, Duration silence);

// Makes the close a reset, so that the peer cannot take it for the end of a message.
void abort_on_close(int fd);

bool would_block(int error);
bool out_of_descriptors(int error);
std::string describe_error(int error);

}  // namespace kubefront::net
