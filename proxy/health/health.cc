#include "proxy/health/health.h"

#include <fmt/format.h>

namespace kubefront::health {

void Health::note_probe(const ProbeResult& result, TimePoint now, const Others& others) {
  if (result.verdict.readiness != kube::Readiness::kProbeRefused) trust_refusal_at_.reset();
  probe_unanswered_ = result.kind == ProbeResult::Kind::kUnanswered;
  switch (result.kind) {
    case ProbeResult::Kind::kKubefront:
      is_kubefront_ = true;
      return set(BackendState::kDown, result.detail);
    case ProbeResult::Kind::kAnswered:
      note_answer(result, now, others);
      may_be_new_ = false;
      return;
    case ProbeResult::Kind::kUnreachable:
      leaving_ = leaving_ || result.left_gracefully;
      return set(BackendState::kDown, result.detail);
    case ProbeResult::Kind::kUnanswered:
      passes_ = 0;
      // With no sign that it has ever finished starting, it must not become one to fail open onto.
      if (is_serving(probed_)) return fail(result.detail);
      return set(probed_ == BackendState::kUnknown ? BackendState::kDown : probed_, result.detail);
  }
}

void Health::note_answer(const ProbeResult& result, TimePoint now, const Others& others) {
  const kube::Readiness readiness = result.verdict.readiness;
  is_kubefront_ = false;
  leaving_ = readiness == kube::Readiness::kStopping;
  rejects_certificate_ = result.status == 401 && result.with_certificate;
  if (readiness == kube::Readiness::kReady) return pass("its check passes");
  if (readiness == kube::Readiness::kProbeRefused) return note_refusal(result, now, others);

  constexpr size_t kNamedChecks = 4;
  const std::vector<std::string>& checks = result.verdict.failed_checks;
  std::string reason = fmt::format("its check answers {}", result.status);
  for (size_t i = 0; i < checks.size() && i < kNamedChecks; ++i) {
    reason += (i == 0 ? "; failing: " : ", ") + checks[i];
  }
  if (checks.size() > kNamedChecks) reason += ", and more";
  if (readiness == kube::Readiness::kUnready) return fail(std::move(reason));
  set(leaving_ ? BackendState::kStopping : BackendState::kStarting, std::move(reason));
}

// A probe that all refuse is our set-up's fault, and removes no backend. But an apiserver also
// answers 403 until it has loaded RBAC, however long that takes, and a 401 hides whether it has.
void Health::note_refusal(const ProbeResult& result, TimePoint now, const Others& others) {
  const char* fix = result.status != 401 ? "let authenticated users get the health path"
                    : result.with_certificate
                        ? "the apiserver does not accept our front-proxy certificate"
                        : "anonymous requests are off, so add a front-proxy certificate to pki";
  if (!trust_refusal_at_ || may_be_new_) {
    refuses_since_start_ =
        probed_ != BackendState::kUnknown && (may_be_new_ || !is_serving(probed_));
    Duration wait = probed_ == BackendState::kUnknown && result.status == 403 ? 500ms : 0ms;
    if (refuses_since_start_ && (result.status == 403 || others.usable))
      wait = others.usable ? 5s : 3s;
    trust_refusal_at_ = now + wait;
  }
  const bool may_be_starting = refuses_since_start_ && result.status == 403;
  if (now < *trust_refusal_at_) {
    set(BackendState::kStarting,
        fmt::format("its check answers {}, as it may while it starts", result.status));
  } else if (others.accept_probe || (may_be_starting && !others.have_set_up_fault)) {
    set(BackendState::kUnverified,
        fmt::format("its check answers {}{} {} (see kubefront doctor)", result.status,
                    may_be_starting ? ", as it does until it has loaded RBAC; if that lasts," : ";",
                    fix));
  } else {
    pass(fmt::format(
        "set-up fault: the probe gets {}, so readiness is unknown; {} (see kubefront doctor)",
        result.status, fix));
  }
}

void Health::pass(std::string reason) {
  failures_ = 0;
  if (++passes_ < settings_.rise && probed_ != BackendState::kUnknown &&
      probed_ != BackendState::kReady) {
    return;
  }
  probed_ = BackendState::kReady;
  reason_ = std::move(reason);
}

void Health::fail(std::string reason) {
  passes_ = 0;
  if (++failures_ < settings_.fall && probed_ == BackendState::kReady) return;
  set(BackendState::kUnready, std::move(reason));
}

void Health::set(BackendState state, std::string reason) {
  probed_ = state;
  reason_ = std::move(reason);
  passes_ = failures_ = 0;
}

void Health::note_silence(Duration step, bool another_answers) {
  silent_for_ += step;
  silent_alone_for_ = another_answers ? silent_alone_for_ + step : Duration{};
  // Ticks are never exact, and one that is a little early should not cost a whole further one.
  const auto reaches = [&](Duration so_far, Duration limit) { return so_far + step / 8 >= limit; };
  if (reaches(silent_alone_for_, settings_.dead_after)) {
    silence_ = Silence::kDead;
  } else if (reaches(silent_for_, settings_.dead_after)) {
    silence_ = std::max(silence_, Silence::kUnheard);
  } else if (reaches(silent_alone_for_, settings_.frozen_after)) {
    silence_ = Silence::kFrozen;
  }
}

void Health::note_heard() {
  silence_ = Silence::kNone;
  silent_for_ = silent_alone_for_ = {};
}

BackendState Health::state() const {
  if (silence_ == Silence::kNone || probed_ == BackendState::kDown) return probed_;
  return silence_ == Silence::kFrozen ? BackendState::kFrozen : BackendState::kDown;
}

std::string Health::reason() const {
  if (silence_ == Silence::kNone || probed_ == BackendState::kDown) return reason_;
  return fmt::format(
      "no answer to a PING for over {} ms",
      (silence_ == Silence::kFrozen ? settings_.frozen_after : settings_.dead_after).count());
}

}  // namespace kubefront::health
