#include "proxy/net/handoff.h"

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "proxy/net/socket.h"

namespace kubefront::net {
namespace {

constexpr char kClientFollows = 'c';

// It points into itself, so it stays where it is.
struct Envelope {
  Envelope() = default;
  Envelope(const Envelope&) = delete;
  Envelope& operator=(const Envelope&) = delete;

  char byte = kClientFollows;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  // The length leaves no room for a second descriptor, which would stay open.
  msghdr message{.msg_iov = &data,
                 .msg_iovlen = 1,
                 .msg_control = control.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};
};

}  // namespace

int hand_off(int link, int client) {
  Envelope envelope;
  const cmsghdr header{CMSG_LEN(sizeof client), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(envelope.control.data(), &header, sizeof header);
  std::memcpy(&envelope.control[CMSG_LEN(0)], &client, sizeof client);
  return sendmsg(link, &envelope.message, MSG_NOSIGNAL) == 1 ? 0 : errno;
}

Handoff take_handoff(int link) {
  using Kind = Handoff::Kind;
  Envelope envelope;
  const ssize_t count = recvmsg(link, &envelope.message, MSG_CMSG_CLOEXEC);
  if (count <= 0) return {count < 0 && would_block(errno) ? Kind::kNothingYet : Kind::kEnd};
  int client = -1;
  if (envelope.message.msg_controllen >= CMSG_LEN(sizeof client))
    std::memcpy(&client, &envelope.control[CMSG_LEN(0)], sizeof client);
  return {envelope.byte == kClientFollows   ? Kind::kClient
          : envelope.byte == kMetricsFollow ? Kind::kMetrics
                                            : Kind::kEnd,
          Descriptor(client)};
}

}  // namespace kubefront::net
