#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "bench/tools/link.h"
#include "bench/tools/payloads.h"

namespace kubefront::bench {

struct Credential {
  static Credential load(const std::string& certificate_file, const std::string& key_file);
  // A new key, and a certificate for it such as a kubelet has.
  Credential issue_for_node(const std::string& name) const;
  // A token of the size and shape of a bound one. It ends with the number of its account.
  static Credential for_pod(size_t number);

  tls::CertificatePtr certificate;
  tls::KeyPtr key;
  std::string authorization;  // in place of those two
};

// What a whole fleet has seen.
struct Tally {
  // Prints the first one.
  void fault(const std::string& what);

  size_t connected = 0;
  size_t open_watches = 0;
  size_t pending = 0;
  uint64_t answered = 0;
  uint64_t changes = 0;
  uint64_t lost_requests = 0;
  uint64_t lost_watches = 0;
  uint64_t lost_connections = 0;
  uint64_t wrong_events = 0;
  Clock::time_point last_lost_request;  // when it was sent
  bool faulted = false;
  std::vector<Seconds> latencies;
};

struct NodePlan {
  sockaddr_in address{};
  SSL_CTX* context = nullptr;
  size_t watches = 0;
  payloads::Encoding encoding = payloads::Encoding::kJson;
  bool renews_lease = false;  // else its requests are reads
  // On a real apiserver, whose replies are not known: one to read, or one for each watch.
  std::vector<std::string> paths;
  std::string server_name;  // may be empty
};

// One client with one HTTP/2 connection. It never retries, and compares every byte it receives.
class Node {
 public:
  class Observer {
   public:
    virtual ~Observer() = default;
    // Connected, and every watch has had its answer.
    virtual void on_settled(Node& node) = 0;
    virtual void on_answered(Node& node) = 0;
    virtual void on_closed(Node& node, bool expected) = 0;
  };

  Node(std::string name, Credential credential, const NodePlan& plan, Tally& tally,
       Observer& observer);
  ~Node();

  void connect();
  // Closes later in this turn, without counting what was open as lost.
  void hang_up();
  bool settled() const { return settled_; }
  // Only while settled.
  void request();

 private:
  class Call;
  class Session;

  std::unique_ptr<Protocol> open_session();
  void on_link_closed();
  void on_watch_answered();

  std::string name_;
  Credential credential_;
  const NodePlan& plan_;
  Tally& tally_;
  Observer& observer_;
  std::vector<uint64_t> revisions_;  // of each watch; they outlast a connection
  size_t unanswered_watches_ = 0;
  size_t reads_ = 0;
  bool settled_ = false;
  bool hanging_up_ = false;
  Session* session_ = nullptr;  // owned by the link
  std::unique_ptr<Link> link_;
};

}  // namespace kubefront::bench
