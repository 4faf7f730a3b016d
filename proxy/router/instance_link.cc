#include "proxy/router/instance_link.h"

#include <fmt/core.h>

#include <cerrno>

#include "proxy/admin/runtime_folder.h"
#include "proxy/base/log.h"
#include "proxy/net/handoff.h"
#include "proxy/net/socket.h"
#include "proxy/net/unix_socket.h"
#include "proxy/router/hello_reader.h"

namespace kubefront::router {
namespace {

// Enough for systemd to restart an instance. After that its clients are refused at once.
constexpr Duration kTimeToRestart = 5s;
constexpr Duration kBetweenTries = 20ms;
// That is some 40 sockets on their way. The kernel limits their sum over all of our links.
constexpr int kSendBufferBytes = 16384;

}  // namespace

Descriptor connect_to_instance(const std::filesystem::path& state_dir, std::string& problem) {
  const std::filesystem::path path = state_dir / net::kHandoffSocket;
  int error = 0;
  Descriptor link = net::connect_to(path, error);
  if (!link) {
    problem = fmt::format("{}: {}; {}", path.string(), net::describe_error(error),
                          error == EACCES ? "run `chmod o+x` on its folder" : "start its instance");
    return link;
  }
  // The folder's owner could have put a link to any socket there.
  const uid_t uid = net::peer_of(link.get()).uid;
  if (uid == 0 || uid == admin::owner_of(state_dir / ".")) return link;
  problem = path.string() + " is not served by the folder's owner; give the folder to its user";
  return {};
}

InstanceLink::InstanceLink(net::Loop& loop, std::string cluster, std::filesystem::path state_dir,
                           Refusals& refusals)
    : loop_(loop),
      cluster_(std::move(cluster)),
      state_dir_(std::move(state_dir)),
      refusals_(refusals),
      retry_(loop, Callback::to<&InstanceLink::flush>(this)) {}

// If others wait, a flush is due already.
void InstanceLink::hand_off(Descriptor client) {
  waiting_.push_back({std::move(client), loop_.now() + kLongestWait});
  if (waiting_.size() == 1) flush();
}

void InstanceLink::flush() {
  for (bool is_new = false; !waiting_.empty();) {
    if (!link_) {
      connect();
      is_new = true;
    }
    if (!writable_) return;
    const int error = net::hand_off(link_.get(), waiting_.front().client.get());
    if (error == 0) {
      waiting_.pop_front();
      absent_since_.reset();
      ++handed_over_;
    } else if (net::would_block(error)) {
      return writable_->enable(true);
    } else if (error == EPIPE || error == ECONNRESET) {
      writable_.reset();
      link_.close();
      // After an upgrade, the new process listens already.
      if (is_new) return wait_for_instance("it has closed the connection; see its log");
    } else {
      writable_->enable(false);
      return wait_for_instance(net::describe_error(error));
    }
  }
  if (writable_) writable_->enable(false);
}

void InstanceLink::connect() {
  std::string problem;
  link_ = connect_to_instance(state_dir_, problem);
  if (!link_) return wait_for_instance(problem);
  setsockopt(link_.get(), SOL_SOCKET, SO_SNDBUF, &kSendBufferBytes, sizeof kSendBufferBytes);
  writable_.emplace(loop_, link_.get(), net::Readiness::For::kWriting,
                    Callback::to<&InstanceLink::flush>(this));
}

void InstanceLink::wait_for_instance(const std::string& problem) {
  if (!absent_since_) absent_since_ = loop_.now();
  if (loop_.now() - *absent_since_ < kTimeToRestart) return retry_.start(kBetweenTries);
  log::error("cannot reach a cluster's instance", {{"cluster", cluster_}, {"cause", problem}});
  while (!waiting_.empty()) drop_oldest(Refusal::kInstanceDown);
}

void InstanceLink::drop_overdue() {
  while (!waiting_.empty() && waiting_.front().deadline <= loop_.now()) {
    log::warning("a cluster's instance takes no more clients", {{"cluster", cluster_}});
    drop_oldest(Refusal::kInstanceStuck);
  }
}

void InstanceLink::drop_oldest(Refusal reason) {
  refusals_.add(reason);
  waiting_.pop_front();
}

}  // namespace kubefront::router
