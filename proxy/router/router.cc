#include "proxy/router/router.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/net/descriptor_budget.h"
#include "proxy/process/host.h"
#include "proxy/router/cluster_folder.h"
#include "proxy/router/metrics_site.h"
#include "proxy/router/ports.h"
#include "proxy/supervisor/hot_restart.h"
#include "proxy/supervisor/run.h"
#include "proxy/supervisor/signals.h"
#include "version.h"

namespace kubefront::router {
namespace {

constexpr Duration kTick = 400ms;
// Meanwhile nobody listens, so a restart must not wait for silent clients.
constexpr Duration kLongestStop = 200ms;

// The process: it keeps the dispatcher's table and the ports in step with the folder.
class Router final : private net::Listener::Handler {
 public:
  Router(const Options& options, process::ParentProcess& parent)
      : options_(options),
        signals_(loop_, [this](const supervisor::Signal& signal) { on_signal(signal); }),
        inherited_(parent.take_sockets()),
        dispatcher_(loop_),
        site_(loop_, dispatcher_, [this] { return counters(); }),
        client_ports_(loop_, *this),
        metrics_ports_(loop_, site_),
        hot_restart_(loop_, [this](const std::string& problem, int) { on_upgrade_ended(problem); }),
        ticker_(loop_, Callback::to<&Router::tick>(this)),
        finish_(loop_, Callback::to<&Router::finish>(this)),
        folder_(options.folder),
        disk_(loop_) {
    apply(folder_.scan(), true);
    inherited_.clear();
    log::info("the router started", {{"version", kVersion}});
    parent.report_ready();
    process::notify_systemd("READY=1");
    ticker_.start(kTick);
  }
  ~Router() { loop_.finish_turn(); }

  void run() { loop_.run(); }

 private:
  using Problems = std::map<std::string, std::string>;

  void on_accepted(Descriptor socket, const net::Address& /*peer*/) override {
    dispatcher_.add(std::move(socket));
  }
  bool is_making_room() override { return false; }
  void on_out_of_descriptors() override { dispatcher_.note_out_of_descriptors(); }

  Counters counters() const {
    Counters all = dispatcher_.counters();
    all.problems = problems_.size();
    return all;
  }

  void tick() {
    ticker_.start(kTick);
    net::read_descriptor_limit();
    dispatcher_.drop_overdue();
    if (stop_at_) return;
    process::notify_systemd("WATCHDOG=1");
    if (std::exchange(is_scanning_, true)) return;
    auto contents = std::make_shared<ClusterFolder::Contents>();
    disk_.run([this, contents] { *contents = folder_.scan(); },
              [this, contents](const std::string& error) {
                is_scanning_ = false;
                if (stop_at_) return;
                error.empty() ? apply(std::move(*contents), false)
                              : note_problems({{options_.folder, error}});
              });
  }

  // At the start, an address of the command line that cannot be opened throws Error.
  void apply(ClusterFolder::Contents contents, bool is_start) {
    if (contents.routes != dispatcher_.routes()) {
      log_changes(contents.routes);
      dispatcher_.use(RouteTable(std::move(contents.routes), options_.listen.empty()));
    }
    std::vector<files::HostPort> listen = options_.listen;
    std::vector<files::HostPort> metrics;
    if (options_.metrics) metrics.push_back(*options_.metrics);
    for (const Route& route : dispatcher_.routes()) {
      if (options_.listen.empty()) std::ranges::copy(route.listen, std::back_inserter(listen));
      if (!options_.metrics && route.metrics) metrics.push_back(*route.metrics);
    }
    const auto open = [&](Ports& ports, std::vector<files::HostPort>& wanted, bool is_needed) {
      for (const auto& [address, cause] : ports.use(std::move(wanted), inherited_)) {
        const std::string problem =
            fmt::format("cannot listen on {}: {}; choose a free port on an address of this host",
                        address, cause);
        if (is_needed) throw Error(problem);
        contents.problems[address] = problem;
      }
    };
    open(client_ports_, listen, is_start && !options_.listen.empty());
    open(metrics_ports_, metrics, is_start && options_.metrics);
    note_problems(std::move(contents.problems));
  }

  void log_changes(const std::vector<Route>& routes) const {
    for (const Route& old : dispatcher_.routes()) {
      if (std::ranges::count(routes, old.cluster, &Route::cluster) == 0)
        log::change("no longer routing", {{"cluster", old.cluster}});
    }
    for (const Route& route : routes) {
      if (std::ranges::count(dispatcher_.routes(), route) == 0)
        log::change("routing", {{"cluster", route.cluster}, {"name", route.endpoint.to_string()}});
    }
  }

  void note_problems(Problems problems) {
    for (const auto& [subject, problem] : problems) {
      if (problems_[subject] != problem)
        log::error("the router has a problem", {{"with", subject}, {"cause", problem}});
    }
    problems_ = std::move(problems);
  }

  // SIGHUP has nothing to do, since the folder is followed anyway.
  void on_signal(const supervisor::Signal& signal) {
    log::change("signal received", {{"signal", signal.name}, {"by", signal.sender}});
    if (signal.number == SIGUSR2) upgrade();
    if (signal.number != SIGTERM && signal.number != SIGINT) return;
    if (!stop_at_) process::notify_systemd("STOPPING=1");
    hot_restart_.cancel();
    client_ports_.close();
    metrics_ports_.close();
    stop_within(kLongestStop);
  }

  void upgrade() {
    if (stop_at_ || std::exchange(is_upgrading_, true)) return;
    supervisor::show_upgrade_status("");
    std::vector<int> sockets = client_ports_.descriptors();
    std::ranges::copy(metrics_ports_.descriptors(), std::back_inserter(sockets));
    hot_restart_.begin(sockets, {});
  }

  void on_upgrade_ended(const std::string& problem) {
    is_upgrading_ = false;
    if (!problem.empty()) {
      log::error("upgrade failed; this process carries on", {{"cause", problem}});
      return supervisor::show_upgrade_status(problem);
    }
    client_ports_.hand_over();
    metrics_ports_.hand_over();
    site_.drain();
    stop_within(2 * kLongestWait);
  }

  void stop_within(Duration limit) {
    stop_at_ = loop_.now() + limit;
    finish_.start(kLongestStop / 2);  // a health check that is under way gets its answer
  }

  void finish() {
    if (dispatcher_.waiting() > 0 && loop_.now() < stop_at_) return finish_.start(10ms);
    loop_.stop();
  }

  const Options& options_;
  net::Loop loop_;
  supervisor::Signals signals_;  // before any thread starts, so that all have the signals blocked
  std::vector<Descriptor> inherited_;
  Dispatcher dispatcher_;
  MetricsSite site_;
  Ports client_ports_;
  Ports metrics_ports_;
  supervisor::HotRestart hot_restart_;
  net::Timer ticker_;
  net::Timer finish_;
  Problems problems_;  // by cluster or address
  std::optional<TimePoint> stop_at_;
  bool is_upgrading_ = false;
  bool is_scanning_ = false;
  ClusterFolder folder_;  // after the start, only `disk_` touches it
  net::Background disk_;
};

}  // namespace

void run(const Options& options) {
  supervisor::run_replaceably([&options](process::ParentProcess& parent) {
    process::raise_descriptor_limit();
    net::read_descriptor_limit();
    Router(options, parent).run();
  });
}

}  // namespace kubefront::router
