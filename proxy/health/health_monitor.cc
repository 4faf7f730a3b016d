#include "proxy/health/health_monitor.h"

#include <algorithm>

#include "proxy/base/log.h"
#include "proxy/health/prober.h"
#include "tls/certificate.h"

namespace kubefront::health {
namespace {

using upstream::MoveReason;

constexpr size_t kRememberedChanges = 50;
// A backend that cannot serve is checked this often, so that it is used soon after it can.
constexpr Duration kEagerInterval = 250ms;
// Backends that become ready within this of each other start together, and none ramps up.
constexpr Duration kTogether = 3s;

}  // namespace

struct HealthMonitor::Member final : net::Disposable {
  Member(HealthMonitor& monitor, const NamedAddress& found)
      : status{.backend = std::make_shared<upstream::Backend>(found.address, found.loop_guard),
               .name = found.name},
        health(monitor.connector_.config().health),
        prober(
            monitor.connector_, status.backend,
            [this, &monitor](const ProbeResult& result) { monitor.note_probe(*this, result); },
            [this, &monitor] { monitor.note_break(*this); }) {}

  const std::string& address() const { return status.backend->label(); }
  bool is_known_to_serve() const { return is_serving(state) && !health.may_be_new(); }
  std::string title() const {
    return status.name == address() ? address() : status.name + " (" + address() + ")";
  }

  upstream::BackendStatus status;
  Health health;
  Prober prober;
  BackendState state = BackendState::kUnknown;  // as last reviewed
  std::string set_up_fault;                     // as last logged
  int64_t since = tls::unix_now();
  int64_t silent_since = 0;
  uint64_t outages = 0;
  bool since_first_check = true;
  TimePoint ready_since = kLongAgo;
  TimePoint checked_at = kLongAgo;
  TimePoint pinged_at = kLongAgo;
  TimePoint heard_as_of_last_tick = kLongAgo;
  std::optional<TimePoint> unready_alone_since;
  bool was_away = false;  // its process has gone, or is new to us, since it was last ready
  bool awaits_ping = false;
  bool removed = false;
};

HealthMonitor::HealthMonitor(upstream::Connector& connector, Publish publish, Clearance clearance)
    : connector_(connector),
      publish_(std::move(publish)),
      clearance_(std::move(clearance)),
      ticker_(connector.loop(), Callback::to<&HealthMonitor::tick>(this)),
      review_soon_(Callback::to<&HealthMonitor::review>(this)),
      last_tick_(connector.loop().now()) {
  ticker_.start(0s);
}

HealthMonitor::~HealthMonitor() = default;

template <class Test>
bool HealthMonitor::any_other(const Member& member, const Test& test) const {
  return std::any_of(members_.begin(), members_.end(),
                     [&](const auto& other) { return other.get() != &member && test(*other); });
}

void HealthMonitor::set_backends(const std::vector<NamedAddress>& backends) {
  for (const auto& member : members_) member->removed = true;
  for (const NamedAddress& found : backends) {
    const std::string address = found.address.to_string();
    const auto known = std::find_if(members_.begin(), members_.end(), [&](const auto& member) {
      return member->address() == address;
    });
    if (known != members_.end()) {
      (*known)->removed = false;
      (*known)->status.name = found.name;
    } else {
      Member& member = *members_.emplace_back(std::make_unique<Member>(*this, found));
      member.was_away = any_usable();
      member.checked_at = connector_.loop().now();
      member.prober.check();
    }
  }
  review();
}

void HealthMonitor::begin_drain(const Drain& drain) {
  if (drain.is_forced && !drains_.contains(drain.address) && any_usable()) {
    last_was_drained_ = std::ranges::none_of(members_, [&](const auto& member) {
      return member->status.usable && member->address() != drain.address && !is_draining(*member);
    });
  }
  drains_.begin(drain);
  review();
}

void HealthMonitor::end_drain(const std::string& address) {
  drains_.end(address, tls::unix_now());
  review();
}

void HealthMonitor::note_idle(const std::string& address) {
  if (drains_.finish(address, tls::unix_now())) log::info("drain finished", {{"backend", address}});
}

void HealthMonitor::inherit(HealthHistory history) {
  inherited_ = std::move(history.backends);
  changes_ = std::move(history.changes);
  drains_ = Drains(std::move(history.drains));
}

bool HealthMonitor::is_draining(const Member& member) const {
  return drains_.contains(member.address());
}

void HealthMonitor::reconnect() {
  for (const auto& member : members_) {
    member->prober.disconnect();
    member->prober.check();
  }
}

void HealthMonitor::check_again(const files::HostPort& address) {
  for (const auto& member : members_) {
    if (member->status.backend->address().host_port() == address && !member->is_known_to_serve())
      member->prober.check();
  }
}

void HealthMonitor::note_probe(Member& member, const ProbeResult& result) {
  if (result.kind == ProbeResult::Kind::kAnswered) {
    member.health.note_heard();
    const bool is_cleared = !clearance_ || clearance_(*member.status.backend, member.prober.run());
    if (!is_cleared && !member.is_known_to_serve()) return;
  }
  const Health::Others others{
      any_other(member, [](const Member& other) { return other.status.usable; }),
      any_other(member, [](const Member& other) { return other.health.accepts_probe(); }),
      any_other(member, [](const Member& other) { return other.health.has_set_up_fault(); })};
  member.health.note_probe(result, connector_.loop().now(), others);
  connector_.loop().defer(review_soon_);
}

// The next tick checks it.
void HealthMonitor::note_break(Member& member) {
  member.health.note_break();
  member.was_away = member.was_away || member.ready_since != kLongAgo;
  member.checked_at = kLongAgo;
  connector_.loop().defer(review_soon_);
}

void HealthMonitor::tick() {
  const config::Health& settings = connector_.config().health;
  const Duration period = std::min({settings.ping_interval, settings.interval, 250ms});
  const TimePoint now = connector_.loop().now();
  // If we were stalled, we sent no PING meanwhile, and that time says nothing of any backend.
  const Duration step = std::min(now - last_tick_, period * 5 / 4);
  last_tick_ = now;
  for (const auto& member : members_) {
    listen_for_silence(*member, step);
    member->status.backend->refusals.expire(now);
    const Duration interval = member->is_known_to_serve()
                                  ? settings.interval
                                  : std::min<Duration>(settings.interval, kEagerInterval);
    if (now - member->checked_at + period / 2 >= interval) {
      member->checked_at = now;
      member->prober.check();
    }
  }
  review();
  ticker_.start(period);
}

void HealthMonitor::listen_for_silence(Member& member, Duration step) {
  const config::Health& settings = connector_.config().health;
  const TimePoint now = connector_.loop().now();
  const TimePoint heard = member.status.backend->last_heard();
  if (std::exchange(member.heard_as_of_last_tick, heard) != heard ||
      !member.prober.expects_answers()) {
    member.health.note_heard();
    member.awaits_ping = false;
  } else if (member.awaits_ping) {
    const Health::Silence before = member.health.silence();
    member.health.note_silence(step, any_other(member, [&](const Member& other) {
                                 return other.status.usable &&
                                        now - other.status.backend->last_heard() <
                                            settings.ping_interval + step;
                               }));
    // After lost packets, a new connection recovers sooner than one that is backing off.
    if (before < Health::Silence::kUnheard &&
        member.health.silence() >= Health::Silence::kUnheard) {
      member.prober.disconnect();
    }
  }
  if (now - member.pinged_at + step / 2 >= settings.ping_interval) {
    member.pinged_at = now;
    member.awaits_ping = true;
    member.prober.ping();
  }
}

void HealthMonitor::review() {
  for (const auto& member : members_) note_state(*member);
  drop_removed();
  decide_who_is_usable();

  upstream::BackendSet set;
  std::string_view version;
  for (const auto& member : members_) {
    decide_evacuation(*member);
    member->status.run = member->prober.run();
    set.backends.push_back(member->status);
    if (!member->status.usable || member->prober.version().empty()) continue;
    if (!version.empty() && version != member->prober.version()) set.versions_differ = true;
    version = member->prober.version();
  }
  if (set == published_) return;
  if (set.versions_differ != published_.versions_differ) {
    log::info(set.versions_differ ? "the apiservers differ in version"
                                  : "the usable apiservers have one version again");
  }
  published_ = std::move(set);
  publish_(published_);
}

void HealthMonitor::note_state(Member& member) {
  const BackendState state = member.health.state();
  const std::string reason = member.health.reason();
  const bool refuses_probe = member.health.has_set_up_fault();
  if (std::exchange(member.set_up_fault, refuses_probe ? reason : "") != reason && refuses_probe) {
    log::error("backend refuses our probe", {{"backend", member.title()}, {"cause", reason}});
  }
  const bool is_away = !is_serving(state) && state != BackendState::kUnknown &&
                       state != BackendState::kUnverified &&
                       member.health.silence() == Health::Silence::kNone;
  if (is_away && (member.ready_since != kLongAgo || any_usable())) member.was_away = true;
  const TimePoint now = connector_.loop().now();
  if (!member.health.is_silent()) {
    member.silent_since = 0;
  } else if (member.silent_since == 0) {
    const TimePoint heard = member.status.backend->last_heard();
    const auto ago = std::chrono::round<std::chrono::seconds>(now - heard);
    member.silent_since = heard == kLongAgo ? member.since : tls::unix_now() - ago.count();
  }
  if (state == BackendState::kReady && !member.health.may_be_new() &&
      std::exchange(member.was_away, false)) {
    member.status.restarted_at = now;
  }
  if (state == member.state) return;

  if (state == BackendState::kReady) {
    member.ready_since = now;
    if (any_other(member, [&](const Member& other) {
          return other.state == BackendState::kReady && now - other.ready_since > kTogether;
        })) {
      member.status.returned_at = now;
    }
  }
  (state == BackendState::kReady ? log::info : log::warning)("backend changed state",
                                                             {{"backend", member.title()},
                                                              {"from", to_string(member.state)},
                                                              {"to", to_string(state)},
                                                              {"cause", reason}});
  record_change(member, state, reason);
}

void HealthMonitor::record_change(Member& member, BackendState state, const std::string& reason) {
  BackendState from = std::exchange(member.state, state);
  const auto inherited = std::ranges::find(inherited_, member.address(), &BackendReport::address);
  if (inherited != inherited_.end()) {
    from = inherited->state;
    member.since = inherited->since;
    member.since_first_check = inherited->since_first_check;
    if (member.silent_since != 0 && inherited->silent_since != 0) {
      member.silent_since = inherited->silent_since;
    }
    inherited_.erase(inherited);
    if (from == state) return;
  }
  if (from == BackendState::kReady) ++member.outages;
  // A crash loop goes from down to starting and back, and is one outage.
  if (from == BackendState::kReady || from == BackendState::kUnknown ||
      state == BackendState::kReady) {
    member.since = tls::unix_now();
    member.since_first_check = from == BackendState::kUnknown;
  }
  changes_.push_back(
      {tls::unix_now(), member.title(), from, state, reason, member.silent_since != 0});
  if (changes_.size() > kRememberedChanges) changes_.erase(changes_.begin());
}

// Removed backends serve on until their replacements have been checked.
void HealthMonitor::drop_removed() {
  bool any_unchecked = false;
  bool any_ready = false;
  for (const auto& member : members_) {
    if (member->removed) continue;
    any_unchecked = any_unchecked || member->state == BackendState::kUnknown;
    any_ready = any_ready || member->state == BackendState::kReady;
  }
  if (any_unchecked && !any_ready) return;
  for (std::unique_ptr<Member>& member : members_) {
    if (!member->removed) continue;
    log::info("backend removed", {{"backend", member->title()}});
    member->prober.disconnect();
    connector_.loop().dispose(std::move(member));
  }
  std::erase(members_, nullptr);
}

// When etcd stalls every check fails, yet each apiserver still serves watches and cached reads.
// A drain gives way to an outage, unless it was forced and has caused that outage itself.
HealthMonitor::Rank HealthMonitor::rank_of(const Member& member) const {
  const bool is_ready = member.state == BackendState::kReady;
  if (is_draining(member)) {
    const bool is_chosen =
        last_was_drained_ ||
        (drains_.any_is_forced() &&
         !any_other(member, [this](const Member& other) { return !is_draining(other); }));
    return is_ready && !is_chosen && all_checked() ? Rank::kDrained : Rank::kUnusable;
  }
  if (is_ready) return member.health.may_be_new() ? Rank::kReadyBeforeBreak : Rank::kReady;
  if (member.state == BackendState::kUnready) return Rank::kUnready;
  return member.state == BackendState::kUnverified ? Rank::kUnverified : Rank::kUnusable;
}

void HealthMonitor::decide_who_is_usable() {
  Rank best = Rank::kUnverified;
  for (const auto& member : members_) best = std::min(best, rank_of(*member));
  for (const auto& member : members_) {
    member->status.ready = member->state == BackendState::kReady;
    member->status.down = member->state == BackendState::kDown;
    member->status.is_kubefront = member->health.is_kubefront();
    const Rank rank = rank_of(*member);
    member->status.usable = rank == best;
    member->status.is_reserve = rank > best && rank <= Rank::kDrained;
  }
  if (best == Rank::kReady) last_was_drained_ = false;
  if (!std::exchange(uses_drained_, best == Rank::kDrained) && uses_drained_) {
    log::error("no other backend is ready, so drained ones are used");
  }
  const bool failing_open = best >= Rank::kUnready && any_usable();
  if (std::exchange(failing_open_, failing_open) == failing_open) return;
  if (failing_open) {
    log::error("FAILING OPEN: no backend passes its check, so those that still answer are used");
  } else {
    log::info("no longer failing open");
  }
}

void HealthMonitor::decide_evacuation(Member& member) {
  const TimePoint now = connector_.loop().now();
  if (member.status.ready || !any_other(member, [](const Member& other) {
        return other.status.ready && other.status.usable;
      })) {
    member.unready_alone_since.reset();
  } else if (!member.unready_alone_since) {
    member.unready_alone_since = now;
  }

  std::optional<MoveReason>& evacuate = member.status.evacuate;
  if (member.health.silence() == Health::Silence::kDead) {
    evacuate = MoveReason::kConnectionLost;
  } else if (member.health.silence() != Health::Silence::kNone) {
    evacuate = MoveReason::kFrozen;
  } else if (member.health.is_leaving()) {
    evacuate = MoveReason::kStopping;
  } else if (is_draining(member) && !member.status.usable) {
    evacuate = MoveReason::kDrained;
  } else if (member.unready_alone_since &&
             now - *member.unready_alone_since >= connector_.config().health.evacuate_after) {
    evacuate = MoveReason::kUnready;
  } else {
    evacuate.reset();
  }
}

// One that has room can take the work of one that has none.
bool HealthMonitor::are_strained() const {
  const TimePoint now = connector_.loop().now();
  size_t usable = 0;
  size_t late = 0;
  for (const auto& member : members_) {
    if (!member->status.usable) continue;
    ++usable;
    late += member->prober.round_trip().is_late(now) ? 1 : 0;
  }
  return 2 * late > usable;
}

void HealthMonitor::ping_usable() {
  for (const auto& member : members_) {
    if (member->status.usable) member->prober.ping();
  }
}

bool HealthMonitor::all_checked() const {
  return std::none_of(members_.begin(), members_.end(),
                      [](const auto& member) { return member->state == BackendState::kUnknown; });
}

bool HealthMonitor::any_usable() const {
  return std::any_of(members_.begin(), members_.end(),
                     [](const auto& member) { return member->status.usable; });
}

std::string HealthMonitor::not_ready_reason() const {
  if (!any_usable()) {
    return std::ranges::any_of(members_,
                               [this](const auto& member) {
                                 return is_serving(member->state) && is_draining(*member);
                               })
               ? "no backend is usable; `kubefront undrain` would bring back one that runs"
               : "no backend is usable";
  }
  const bool accepted = std::any_of(members_.begin(), members_.end(), [](const auto& member) {
    return member->status.usable && !member->health.rejects_our_certificate();
  });
  if (accepted || connector_.config().mode == config::Mode::kPassthrough) return "";
  return "every backend rejects our front-proxy certificate; run kubefront doctor";
}

std::vector<BackendReport> HealthMonitor::describe() const {
  std::vector<BackendReport> reports;
  reports.reserve(members_.size());
  for (const auto& member : members_) {
    reports.push_back(
        {.name = member->status.name,
         .address = member->address(),
         .state = member->state,
         .reason = member->health.reason(),
         .version = member->prober.version(),
         .since = member->since,
         .usable = member->status.usable,
         .draining = is_draining(*member),
         .since_first_check = member->since_first_check,
         .silent_since = member->silent_since,
         .refuses = member->status.backend->refusals.describe(),
         .outages = member->outages,
         .certificate = {member->status.backend->not_before, member->status.backend->not_after}});
  }
  return reports;
}

}  // namespace kubefront::health
