#pragma once

#include <functional>
#include <list>
#include <thread>

#include "proxy/net/loop.h"
#include "proxy/trust/survey.h"

namespace kubefront::trust {

// What at least one apiserver accepts.
struct Accepted {
  bool operator==(const Accepted&) const = default;

  CaVerdict cas;
  tls::Policy tls = tls::Policy::everything();
};

// We end TLS and verify certificates in the apiservers' place, so we must follow what they accept.
// This surveys each of them, on threads that end with the survey.
//
// An apiserver that has gone quiet counts for a while, so that a restart changes nothing, and then
// no more, so that a dead one keeps no CA alive. While none answers, the last findings stand.
class TrustMonitor {
 public:
  class Listener {
   public:
    virtual void on_accepted_changed() = 0;
    // note_answer() will now say yes for an apiserver that it has held back.
    virtual void on_cleared(const files::HostPort& apiserver) = 0;

   protected:
    ~Listener() = default;
  };

  TrustMonitor(net::Loop& loop, const config::Config& config, Listener& listener);

  // It surveys nobody unless this is a whole set.
  void use(std::shared_ptr<const tls::Pki> pki);
  void set_apiservers(const std::vector<files::HostPort>& addresses);

  // It has answered a health check. `run` changes whenever it may be a new process. Returns whether
  // it may be used: not before a new process has been asked for its CAs, unless that takes long.
  bool note_answer(const files::HostPort& address, uint32_t run);

  const Accepted& accepted() const { return accepted_; }

 private:
  struct Apiserver {
    files::HostPort address;
    std::optional<uint32_t> run;      // none until it has answered
    TimePoint held_until = kLongAgo;  // from use
    TimePoint due = TimePoint::max();
    TimePoint began_at = kLongAgo;
    uint64_t survey = 0;  // the one that runs, or 0

    CaVerdict cas;
    TimePoint cas_as_of = kLongAgo;
    std::optional<tls::Policy> tls;
    std::optional<uint32_t> tls_run;  // only a restart changes `tls`, so it is asked once in a run
    TimePoint heard_at = kLongAgo;

    std::jthread thread;
  };

  void tick();
  void begin_survey(Apiserver& apiserver);
  void report(uint64_t survey, std::function<void(Apiserver&)> note);
  void conclude();

  net::Loop& loop_;
  const config::Config& config_;
  Listener& listener_;
  std::shared_ptr<const tls::Pki> pki_;
  Accepted accepted_;
  uint64_t last_survey_ = 0;
  net::Timer ticker_;
  std::list<Apiserver> apiservers_;
};

}  // namespace kubefront::trust
