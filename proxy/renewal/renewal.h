#pragma once

#include "proxy/base/clock.h"
#include "proxy/config/config.h"
#include "proxy/renewal/api_objects.h"
#include "proxy/renewal/standing.h"

namespace kubefront::renewal {

// When a third of its lifetime has passed, and up to a twelfth more that depends on its key, so
// that instances do not renew together.
int64_t due_time_of(const X509* certificate);

struct Context {
  config::Config config;
  std::shared_ptr<const tls::Pki> pki;      // the set in use, which logs in
  std::vector<files::HostPort> apiservers;  // those that are ready
};

// Keeps the pki folder's set fresh, and as the signers' record says. It makes the keys, and only
// their public halves leave it. It only writes the folder, which the proxy then reads as usual.
class Renewal {
 public:
  // Does what is to be done now, and blocks meanwhile. Returns how long to wait for the next step.
  Duration step(const Context& context, const std::stop_token& stop);
  const Standing& standing() const { return standing_; }

 private:
  // What the folder remembers between processes.
  struct Memo {
    certs::Sealed record;
    int64_t revision = 0;  // under which its set was asked for
  };

  void advance(const Context& context, const tls::Pki& set, const std::stop_token& stop);
  void recall(const std::filesystem::path& folder, const tls::Pki& set);
  void remember(const std::filesystem::path& folder) const;
  client::Objects read_record(const Context& context, const tls::Pki& set,
                              const std::stop_token& stop);
  void take_record(const certs::Sealed& sealed, const tls::Pki& set);
  void judge(const Context& context, const tls::Pki& set);
  void require_renewable(const Context& context, const tls::Pki& set) const;
  void ask(const Context& context, const tls::Pki& set, const client::Objects& api);
  void collect(const Context& context, const client::Objects& api, const std::stop_token& stop);

  Standing standing_;
  std::filesystem::path folder_;  // which these two are of
  Memo memo_;
  std::optional<certs::RenewalRecord> record_;
  std::optional<certs::RenewalRequest> pending_;
  int64_t wanted_since_ = 0;  // 0 while the set is as it should be
  int64_t next_request_at_ = 0;
  bool is_stuck_ = false;  // an operator must act
  int64_t lifetime_ = 0;   // of the present set
  std::string key_;        // a digest of its front-proxy key
};

}  // namespace kubefront::renewal
