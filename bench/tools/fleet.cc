// Load that h2load cannot make: client certificates, new connections, watches, a fixed rate.
//
//   bench_fleet address=IP:PORT nodes=N work=WORK cert=FILE key=FILE [watches=N] [rate=PER_SECOND]
//               [encoding=protobuf] [at_once=N] [paths="A B"] [tokens=1] [streams=N]
//               [group=TLS_GROUP] [name=SERVER_NAME]
//
// Each node gets a certificate of its own from the CA in `cert` and `key`; with `paths`, all
// present that pair itself; with `tokens`, each is a pod with a token of its own. `at_once` nodes
// connect at a time. The work is one of:
//   reads        `streams` reads at a time on each node, or `rate` a second over all nodes
//   leases       `rate` lease renewals a second over all nodes
//   connections  each node in turn connects, reads once and hangs up
//
// Commands: `connect`, `start`, `pause`, `reconnect` (all at once), `stats`, `latencies`.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <deque>
#include <iterator>
#include <sstream>
#include <unordered_set>
#include <utility>

#include "bench/tools/node.h"

namespace kubefront::bench {
namespace {

constexpr Seconds kReconnectDelay{1};

// The server is not verified: that would only slow the load down.
tls::SslContextPtr make_client_context(const Options& options) {
  static constexpr std::array<uint8_t, 3> kAlpn{2, 'h', '2'};
  tls::SslContextPtr context = make_context(TLS_client_method());
  SSL_CTX_set_alpn_protos(context.get(), kAlpn.data(), kAlpn.size());
  if (options.has("group")) {
    const std::string& group = options.text("group");
    require(SSL_CTX_set1_groups_list(context.get(), group.c_str()) == 1, "offer " + group);
  }
  return context;
}

std::vector<std::string> words_of(const std::string& text) {
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

class Fleet : public Node::Observer {
 public:
  explicit Fleet(const Options& options)
      : context_(make_client_context(options)),
        plan_{.address = parse_address(options.text("address")),
              .context = context_.get(),
              .watches = options.number("watches", 0),
              .renews_lease = options.text("work") == "leases",
              .paths = words_of(options.has("paths") ? options.text("paths") : "")},
        churns_(options.text("work") == "connections"),
        rate_(static_cast<double>(options.number("rate", 0))),
        at_once_(options.number("at_once", 32)),
        streams_(options.number("streams", 1)),
        pacer_(-1, EV_PERSIST, [this] { send_due_requests(); }),
        reconnector_(-1, EV_PERSIST, [this] { connect_dropped(); }) {
    if (options.has("encoding") && options.text("encoding") == "protobuf") {
      plan_.encoding = payloads::Encoding::kProtobuf;
    }
    if (options.has("name")) plan_.server_name = options.text("name");
    const auto load = [&] { return Credential::load(options.text("cert"), options.text("key")); };
    const Credential authority = load();
    for (size_t index = 0; index < options.number("nodes", 1); ++index) {
      const std::string name = fmt::format("node-{:05}", index);
      nodes_.emplace_back(name,
                          options.has("tokens") ? Credential::for_pod(index)
                          : plan_.paths.empty() ? authority.issue_for_node(name)
                                                : load(),
                          plan_, tally_, *this);
      waiting_.push_back(&nodes_.back());
    }
    reconnector_.arm(kReconnectDelay);
  }

  std::string answer(const std::string& command) {
    if (command == "latencies") return take_latencies();
    if (command == "connect") connect_waiting();
    if (command == "start") start();
    if (command == "pause") running_ = false;
    if (command == "reconnect") {
      at_once_ = nodes_.size();
      for (Node& node : nodes_) node.hang_up();
    }
    return stats();
  }

 private:
  void start() {
    running_ = true;
    started_ = Clock::now();
    paced_ = 0;
    if (churns_) {
      connect_waiting();
    } else if (rate_ > 0) {
      pacer_.arm(Seconds(1 / rate_));
    } else {
      for (Node& node : nodes_) {
        for (size_t i = 0; i < streams_ && node.settled(); ++i) node.request();
      }
    }
  }

  // By the clock and not by answers, so that a stall cannot hide the requests that it delays.
  void send_due_requests() {
    const auto due = static_cast<size_t>(Seconds(Clock::now() - started_).count() * rate_);
    for (; running_ && paced_ < due; ++paced_) {
      Node& node = nodes_[paced_ % nodes_.size()];
      if (node.settled()) node.request();
    }
  }

  void connect_waiting() {
    while (!waiting_.empty() && connecting_.size() < at_once_ && (running_ || !churns_)) {
      connecting_.insert(waiting_.front());
      waiting_.front()->connect();
      waiting_.pop_front();
    }
  }

  void connect_dropped() {
    if (dropped_.empty()) return;
    waiting_.insert(waiting_.end(), dropped_.begin(), dropped_.end());
    dropped_.clear();
    connect_waiting();
  }

  void on_settled(Node& node) override {
    if (churns_) {
      node.request();
      return;
    }
    ++settled_;
    connecting_.erase(&node);
    connect_waiting();
  }

  void on_answered(Node& node) override {
    if (churns_) {
      node.hang_up();
    } else if (running_ && rate_ == 0) {
      node.request();
    }
  }

  void on_closed(Node& node, bool expected) override {
    connecting_.erase(&node);
    (expected ? waiting_ : dropped_).push_back(&node);
    connect_waiting();
  }

  std::string stats() const {
    return fmt::format(
        R"({{"connected":{},"settled":{},"open_watches":{},"pending":{},"answered":{},)"
        R"("changes":{},"lost_requests":{},"lost_watches":{},"lost_connections":{},)"
        R"("wrong_events":{},"last_lost_request":{},"connecting":{}}})",
        tally_.connected, settled_, tally_.open_watches, tally_.pending, tally_.answered,
        tally_.changes, tally_.lost_requests, tally_.lost_watches, tally_.lost_connections,
        tally_.wrong_events, Seconds(tally_.last_lost_request.time_since_epoch()).count(),
        connecting_.size());
  }

  // Those since the last call, in milliseconds.
  std::string take_latencies() {
    std::vector<Seconds> sorted = std::exchange(tally_.latencies, {});
    if (sorted.empty()) return R"({"count":0})";
    std::sort(sorted.begin(), sorted.end());
    const auto percentile = [&](size_t percent) {
      return sorted[(sorted.size() - 1) * percent / 100].count() * 1000;
    };
    return fmt::format(R"({{"count":{},"p50":{},"p99":{},"max":{}}})", sorted.size(),
                       percentile(50), percentile(99), percentile(100));
  }

  tls::SslContextPtr context_;
  NodePlan plan_;
  bool churns_;
  double rate_;
  size_t at_once_;
  size_t streams_;
  Tally tally_;
  std::deque<Node> nodes_;
  std::deque<Node*> waiting_;
  std::deque<Node*> dropped_;
  std::unordered_set<Node*> connecting_;
  uint64_t settled_ = 0;  // counts each reconnection too
  bool running_ = false;
  Clock::time_point started_;
  size_t paced_ = 0;
  Event pacer_;
  Event reconnector_;
};

void run_fleet(const Options& options) {
  Fleet fleet(options);
  serve_commands([&](const std::string& command, double) { return fleet.answer(command); });
}

}  // namespace
}  // namespace kubefront::bench

int main(int argc, char** argv) {
  return kubefront::bench::run_tool(argc, argv, kubefront::bench::run_fleet);
}
