// Whole exchanges: real server connections, the pipeline and real backend connections, between
// scripted clients and backends, on a fake clock.
//
// Input: a script. Each line is a letter of Script::run and then its arguments, a byte for each.
// Time stands still, except in `t` and for a millisecond after a capital letter.
#include <filesystem>

#include "proxy/config/load.h"
#include "proxy/kube/url.h"
#include "tests/fuzz/exchange/properties.h"
#include "tests/fuzz/exchange/worker.h"

namespace kubefront::script {
namespace {

using upstream::MoveReason;

constexpr size_t kMaxSteps = 150;
constexpr std::string_view kClientActions = "rmbxcswfg";
constexpr std::string_view kBackendActions = "aedzkoluvjy";
constexpr std::string_view kOtherActions = "thpiqn";

const Pki& pki() {
  static const Pki instance;
  return instance;
}

class Script {
 public:
  void run(std::string_view line) {
    if (line.empty()) return;
    const char action = static_cast<char>(line.front() | 0x20);
    Step step(line.substr(1));
    if (kClientActions.find(action) != std::string_view::npos) {
      run_client(action, step);
    } else if (kBackendActions.find(action) != std::string_view::npos) {
      if (Call* call = pick_call(step)) act_as_backend(action, *call, step);
    } else if (action == 'h') {
      change_health(step);
    } else if (action == 'p') {
      const std::vector<size_t> backends = pick_backends(step);
      const auto mode = step.choice<Network::Mode>();
      for (const size_t backend : backends) worker_.network.modes[backend] = mode;
    } else if (action == 'i') {
      reload(step);
    } else if (action == 'q') {
      const bool is_strained = step.below(2) == 0;
      worker_.shared.admission.lists.change(
          [=](admit::ListAllowance& lists) { lists.note_strain(is_strained); });
    } else if (action == 'n') {
      set_rules(step);
    } else if (action == 't') {
      constexpr std::array<Duration, 9> kTimes{1ms, 20ms, 250ms, 600ms, 1100ms, 3s, 7s, 31s, 130s};
      pass(step.one_of(kTimes));
    }
    settle();
    if (action != line.front()) pass(1ms);
  }

  void finish() {
    for (Client& client : clients_) client.close();
    pass(1s);
    worker_.network.modes.fill(Network::Mode::kRefusing);
    for (Peer& connection : worker_.network.connections) connection.close();
    for (int i = 0; i < 3; ++i) pass(130s);

    require(!worker_.has_sessions(), "every client's connection ends");
    for (const auto& host : worker_.pipeline().cluster().hosts()) {
      require(host->idle(), "no work is left");
    }
    require(worker_.memory().used_here() == 0, "no memory stays charged");
    require_gates_are_empty();
    require(count_descriptors() == descriptors_, "no descriptor is left");
    require_no_write_twice(calls());
    for (const Client& client : clients_) {
      if (client.broke_rules()) continue;
      for (const auto& [stream, request] : client.requests()) {
        require_exact_events(request, calls(), bookmarks_may_pass_);
        require_block_holds(request, calls());
      }
    }
  }

 private:
  void run_client(char action, Step& step) {
    Client& client = pick_client(step);
    std::vector<const Call*> bystanders;
    for (const Call& call : calls()) {
      if (is_open(call) && call.connection.speaks_http2() && !call.connection.broke_rules() &&
          call.value("x-forwarded-for") != client.ip()) {
        bystanders.push_back(&call);
      }
    }
    act_as_client(action, client, step);
    settle();
    // Short of memory, it may be another client's turn to pay for what that one holds.
    for (const Call* call : bystanders) {
      require(is_open(*call) || short_of_memory_ || ended_by_own_fault(*call),
              "no client ends another's request");
    }
  }

  // A client's broken frame may be completed much later, by its reply to anything that we send.
  bool ended_by_own_fault(const Call& call) const {
    return std::ranges::any_of(clients_, [&](const Client& client) {
      return client.ip() == call.value("x-forwarded-for") && client.broke_rules() &&
             !client.is_open();
    });
  }

  void act_as_client(char action, Client& client, Step& step) {
    switch (action) {
      case 'r': return client.send_request(step, may_be_huge_, has_rules_);
      case 'm':
        for (size_t left = std::exchange(burst_, 3); left > 0; --left) {
          client.send_request(step, may_be_huge_, has_rules_);
        }
        return;
      case 'b': return client.continue_body(step);
      case 'x': return client.send_reset(client.pick_stream(step), NGHTTP2_CANCEL);
      case 'c': return step.below(2) == 0 ? client.close() : client.half_close();
      case 's': return client.toggle_stall();
      case 'w': return change_window(client, step);
      case 'f': return client.send_any_frame(client.pick_stream(step), step);
      default:
        // It must not pass for a request of the script's.
        if (step.rest().find("-id") == std::string_view::npos) client.send_raw(step.rest());
    }
  }

  static void act_as_backend(char action, Call& call, Step& step) {
    constexpr std::array kSizes{1U, 1000U, 30000U, 66000U};
    constexpr std::array kCodes{NGHTTP2_INTERNAL_ERROR, NGHTTP2_REFUSED_STREAM, NGHTTP2_NO_ERROR,
                                NGHTTP2_PROTOCOL_ERROR};
    BackendConnection& connection = call.connection;
    switch (action) {
      case 'a': return connection.answer(call, step.choice<BackendConnection::Answer>());
      case 'e': {
        const auto event = step.choice<BackendConnection::Event>();
        return connection.send_event(call, event, step.below(8));
      }
      case 'd': return connection.send_data(call, step.one_of(kSizes));
      case 'z': return connection.finish(call);
      case 'k': return connection.reset(call, step.one_of(kCodes));
      case 'o': {
        const std::array<uint32_t, 3> last{call.stream, std::max(call.stream, 2U) - 2, INT32_MAX};
        return connection.go_away(step.one_of(last));
      }
      case 'l': return step.below(2) == 0 ? connection.close() : connection.half_close();
      case 'u': return connection.toggle_stall();
      case 'v':
        if (step.below(2) == 0) return change_window(connection, step);
        return connection.send_setting(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
                                       static_cast<uint32_t>(step.below(3)));
      case 'j': return connection.send_any_frame(call.stream, step);
      default: return connection.send_raw(step.rest());
    }
  }

  static void change_window(Peer& peer, Step& step) {
    constexpr std::array kWindows{0U, 65535U, 1000U, 1U << 30};
    peer.send_setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, step.one_of(kWindows));
  }

  void change_health(Step& step) {
    constexpr std::array kReasons{MoveReason::kFrozen,   MoveReason::kDrained,
                                  MoveReason::kStopping, MoveReason::kConnectionLost,
                                  MoveReason::kRemoved,  MoveReason::kUnready};
    enum class Change { kReady, kEvacuated, kUnusable, kRestarted, kOtherVersion, kCount };
    const std::vector<size_t> backends = pick_backends(step);
    const auto change = step.choice<Change>();
    const MoveReason reason = step.one_of(kReasons);
    for (const size_t backend : backends) {
      upstream::BackendStatus& status = worker_.statuses[backend];
      status.usable = change != Change::kEvacuated && change != Change::kUnusable;
      status.evacuate = change == Change::kEvacuated ? std::optional(reason) : std::nullopt;
      status.down = status.evacuate == MoveReason::kConnectionLost;
      if (change == Change::kRestarted) status.restarted_at = worker_.clock.now();
    }
    worker_.versions_differ = change == Change::kOtherVersion;
    worker_.publish();
  }

  void reload(Step& step) {
    config::Config& config = worker_.settings;
    switch (step.below(9)) {
      case 0:
        config.identity_headers.user = kRenamedUserField;
        renamed_ = true;
        break;
      case 1: worker_.credentials = step.one_of(pki().credentials); break;
      case 2:
        config.watch_resume = !config.watch_resume;
        // Those that we had asked for by then are no longer hidden.
        if (!config.watch_resume && !clients_.empty()) bookmarks_may_pass_ = true;
        break;
      case 3: config.balance = config::Balance::kConnection; break;
      case 4:
        config.limits.buffered_bytes = step.below(8) * 32 * config::kKiB + 1024;
        short_of_memory_ = true;
        break;
      case 5: config.limits.retries_per_second = step.below(2); break;
      case 6: config.limits.replay_body_bytes = 100; break;
      case 8: worker_.shared.admission.set_connection_limits(8, 8); break;
      default: worker_.pipeline().cluster().begin_shutdown();
    }
    worker_.reload();
  }

  // One user stays blocked from the first call on.
  void set_rules(Step& step) {
    static const std::vector<config::Rule> kRules = config::parse(fmt::format(R"(
backends: a
pki: /p
rules:
- {{match: {{user: {}}}, block: true}}
- {{match: {{user: "system:serviceaccount:a:b"}}, block: true}}
- {{match: {{group: batch}}, block: true}}
- {{match: {{verb: watch}}, throttle: {{concurrent: 2, per: user}}}}
- {{match: {{}}, throttle: {{rate: 2, concurrent: 3}}}}
- {{match: {{user: carol}}, exempt: true, backends: ["127.0.0.1:1"]}}
- {{match: {{user: alice}}, block: true}}
- {{match: {{}}, throttle: {{rate: 1}}, count_only: true}})",
                                                                              kBlockedUser),
                                                                  {.config = "/k"})
                                                        .rules;
    std::vector<admit::RulePtr> rules;
    for (const size_t index : {size_t{0}, step.below(kRules.size()), step.below(kRules.size())}) {
      rules.push_back(std::make_shared<admit::ActiveRule>(kRules[index], admit::Origin::kFile));
    }
    auto is_applied = std::make_shared<bool>(false);
    worker_.pipeline().set_rules(std::make_shared<admit::RuleSet>(rules),
                                 [is_applied] { *is_applied = true; });
    while (!*is_applied) settle();
    has_rules_ = true;
  }

  void require_gates_are_empty() const {
    const admit::Shared& gates = worker_.shared.admission;
    const auto is_unused = [](const auto& limit, const auto& line) {
      return limit.share.free_of(0) == 0 && line.waiting == 0;
    };
    const admit::QueueStats lists = admit::QueueStats::of(gates.lists);
    require(lists.running + lists.waiting == 0 && gates.entry_connections.read(is_unused) &&
                gates.own_connections.read(is_unused),
            "no place stays taken");
  }

  // Connects again, from a new address, if its connection has closed.
  Client& pick_client(Step& step) {
    struct Kind {
      bool http2;
      X509* certificate;
      const char* user;
      bool has_token;
    };
    const std::array<Kind, kClientKinds> kinds{{{true, pki().alice.get(), "alice", false},
                                                {true, pki().bob.get(), "bob", true},
                                                {false, pki().alice.get(), "alice", false},
                                                {true, nullptr, "", true},
                                                {false, nullptr, "", false},
                                                {true, pki().stranger.get(), "stranger", false},
                                                {true, nullptr, "", false}}};
    const size_t index = step.below(kClientKinds);
    Client*& client = connected_[index];
    if (client == nullptr || !client->is_open()) {
      const Kind& kind = kinds[index];
      client = &clients_.emplace_back(kind.http2, fmt::format("10.0.0.{}", clients_.size()),
                                      kind.user, kind.has_token);
      worker_.accept(*client, kind.certificate);
    }
    return *client;
  }

  // Counts back among those that are open. If there is none, the latest, to abuse it.
  Call* pick_call(Step& step) {
    std::vector<Call*> open;
    for (Call& call : calls()) {
      if (is_open(call)) open.insert(open.begin(), &call);
    }
    if (!open.empty()) return step.one_of(open);
    if (step.below(2) == 0 || calls().empty()) return nullptr;
    calls().back().garbled = true;
    return &calls().back();
  }

  // The one that has the latest request, the others, all, or one by its number.
  std::vector<size_t> pick_backends(Step& step) {
    const size_t latest = calls().empty() ? 0 : calls().back().connection.backend();
    const std::array<std::vector<size_t>, 6> choices{
        {{latest}, {(latest + 1) % kBackends, (latest + 2) % kBackends}, {0, 1, 2}, {0}, {1}, {2}}};
    return step.one_of(choices);
  }

  void pass(Duration duration) {
    worker_.clock.turn_after(duration);
    settle();
    if (worker_.clock.now() < next_sweep_) return;
    next_sweep_ = worker_.clock.now() + 250ms;
    worker_.sweep();
    settle();
  }

  // Until nothing moves.
  void settle() {
    for (int turns = 0, quiet = 0; quiet < 3; ++turns) {
      require(turns < 20000, "nothing spins while time stands still");
      worker_.clock.turn_after(0s);
      bool moved = false;
      for (Peer& client : clients_) moved |= client.pump();
      for (Peer& connection : worker_.network.connections) moved |= connection.pump();
      quiet = moved ? 0 : quiet + 1;
    }
    for (; checked_calls_ < calls().size(); ++checked_calls_) {
      require_right_identity(calls()[checked_calls_], clients_, renamed_);
    }
  }

  std::deque<Call>& calls() { return worker_.network.calls; }
  static bool is_open(const Call& call) { return call.open && call.connection.is_open(); }
  static ptrdiff_t count_descriptors() {
    return std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  }

  static constexpr size_t kClientKinds = 7;

  Worker worker_{pki().credentials[0]};
  const ptrdiff_t descriptors_ = count_descriptors();
  std::deque<Client> clients_;
  std::array<Client*, kClientKinds> connected_{};
  TimePoint next_sweep_;
  size_t checked_calls_ = 0;
  size_t burst_ = 104;  // more than a connection takes; only the first is so large
  bool may_be_huge_ = true;
  bool bookmarks_may_pass_ = false;
  bool renamed_ = false;
  bool has_rules_ = false;
  bool short_of_memory_ = false;
};

}  // namespace
}  // namespace kubefront::script

using namespace kubefront;

void fuzz(std::string_view input) {
  log::configure({.level = log::Level::kError});
  script::Script script;
  for (size_t steps = 0; steps < script::kMaxSteps && !input.empty(); ++steps) {
    script.run(kube::take_until(input, '\n'));
  }
  script.finish();
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
// Weak, since the build that only replays has no libFuzzer.
extern "C" [[gnu::weak]] size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

// Half of the time it inserts a whole step, which changes to single bytes would seldom do.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::minstd_rand random(seed);
  const auto any_of = [&](std::string_view text) { return text[random() % text.size()]; };
  const std::array kinds{script::kClientActions, script::kBackendActions, script::kOtherActions};
  // Low numbers name the latest request and the usual things to do with it.
  const std::string step{static_cast<char>(any_of(kinds[random() % 3]) ^ (random() % 2 * 0x20)),
                         any_of("0000123456"),
                         any_of("00112233456789abcdefgghi"),
                         any_of("00001123456788"),
                         any_of("0123"),
                         '\n'};
  if (random() % 2 == 0 || size + step.size() > max_size) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  std::string text(data, data + size);
  text.insert(text.rfind('\n', random() % (size + 1)) + 1, step);
  std::ranges::copy(text, data);
  return text.size();
}
// NOLINTEND(readability-identifier-naming)
