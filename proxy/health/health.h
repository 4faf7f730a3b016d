#pragma once

#include <optional>
#include <string>

#include "proxy/base/clock.h"
#include "proxy/config/config.h"
#include "proxy/health/health_report.h"
#include "proxy/kube/replies.h"

namespace kubefront::health {

struct ProbeResult {
  enum class Kind : uint8_t {
    kAnswered,
    kUnanswered,   // in time, or before its connection broke
    kUnreachable,  // refused, no route, or a TLS failure
    kKubefront,
  };

  Kind kind = Kind::kAnswered;
  int status = 0;
  kube::ProbeVerdict verdict;
  std::string detail;
  bool with_certificate = false;
  bool left_gracefully = false;  // GOAWAY, and now a refused connection
};

// One backend's health, from two kinds of evidence. Probes say whether it is ready. Silence, in
// the face of PINGs, says that it does not run at all, which a slow probe cannot: the apiserver
// answers a PING without waiting for etcd. No clock and no socket in here.
class Health {
 public:
  enum class Silence : uint8_t {
    kNone,
    kFrozen,   // briefly, while another answers: enough for harmless actions only
    kUnheard,  // for long, but so are all others, so the fault may be ours
    kDead,     // for long, while another answers
  };

  // What is true of at least one other backend.
  struct Others {
    bool usable = false;
    bool accept_probe = false;
    bool have_set_up_fault = false;
  };

  explicit Health(const config::Health& settings) : settings_(settings) {}

  void note_probe(const ProbeResult& result, TimePoint now, const Others& others);
  // `step` is the time since the last call, less any that our own process was stalled.
  void note_silence(Duration step, bool another_answers);
  void note_heard();
  // Its process may have ended.
  void note_break() { may_be_new_ = true; }

  BackendState state() const;
  std::string reason() const;
  Silence silence() const { return silence_; }
  // It neither answers nor refuses, as when it is frozen or its machine is off.
  bool is_silent() const {
    return probed_ == BackendState::kDown ? probe_unanswered_ : silence_ != Silence::kNone;
  }
  bool is_leaving() const { return leaving_; }
  bool is_kubefront() const { return is_kubefront_; }
  // Its state may be that of a process which has gone.
  bool may_be_new() const { return may_be_new_; }
  bool accepts_probe() const { return is_serving(state()) && !trust_refusal_at_; }
  bool has_set_up_fault() const { return state() == BackendState::kReady && trust_refusal_at_; }
  bool rejects_our_certificate() const { return rejects_certificate_; }

 private:
  void note_answer(const ProbeResult& result, TimePoint now, const Others& others);
  void note_refusal(const ProbeResult& result, TimePoint now, const Others& others);
  void pass(std::string reason);
  void fail(std::string reason);
  void set(BackendState state, std::string reason);

  const config::Health& settings_;
  BackendState probed_ = BackendState::kUnknown;
  std::string reason_ = "not checked yet";
  size_t passes_ = 0;
  size_t failures_ = 0;
  std::optional<TimePoint> trust_refusal_at_;
  Silence silence_ = Silence::kNone;
  Duration silent_for_{};
  Duration silent_alone_for_{};
  bool probe_unanswered_ = false;
  bool may_be_new_ = false;
  bool refuses_since_start_ = false;
  bool leaving_ = false;
  bool is_kubefront_ = false;
  bool rejects_certificate_ = false;
};

}  // namespace kubefront::health
