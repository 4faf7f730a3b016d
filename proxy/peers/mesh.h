#pragma once

#include <memory>

#include "proxy/config/config.h"
#include "proxy/discovery/name_resolver.h"
#include "proxy/net/address.h"
#include "proxy/peers/questions.h"
#include "proxy/peers/roster.h"

namespace kubefront::peers {

// Keeps a link to every other instance, and to the old processes of this one. It carries their
// state and their questions, and knows the meaning of neither. It runs on the main thread, and no
// traffic waits for it.
//
// The side that has accepted a link says `hello` first. Each then sends its whole `state`, later
// every change to that, and twice a second a `beat`.
class Mesh final : private Link::Owner {
 public:
  class Handler {
   public:
    virtual Json state() = 0;
    virtual Vitals vitals() = 0;
    // These two throw std::exception if what has come is malformed. MessageReader explains `shift`.
    virtual void on_state(const Json& state, int64_t shift) = 0;
    virtual void answer(const Json& question, std::function<void(Json)> reply) = 0;

   protected:
    ~Handler() = default;
  };

  // The owner updates `config` in place, and then calls reconfigure().
  Mesh(net::Loop& loop, const config::Config& config, std::string id, Handler& handler);
  ~Mesh();

  void reconfigure();
  // These count as if `peers` named them. Each host is an IP address.
  void expect(std::vector<files::HostPort> registered);
  // Null in passthrough mode.
  void use(std::shared_ptr<const tls::Pki> pki);
  // As learnt() gave them to an earlier process.
  void remember(const std::vector<std::string>& addresses);

  // The other side of `connection` has proved its credential.
  void accept_peer(net::Transport::Parts connection, const std::string& ip);
  void add_predecessor(Descriptor socket);
  void accept_successor(Descriptor socket);
  // A new process stands for this instance from now on.
  void hand_over();

  // A change to the state.
  void spread(const Json& state);
  // Asks every other process.
  void ask(const Json& question, Duration patience, Questions::Done done);

  // Whether a process that starts has heard what it can expect to hear. One that knows nothing
  // waits longer for peers that refuse its connections, and for a list of them that is on its way.
  bool is_caught_up(bool knows_nothing, bool awaits_list) const;
  bool has_heard_a_peer() const { return has_heard_a_peer_; }
  Instance self() const;
  std::vector<Instance> missing() const { return roster_.missing(linked_ids()); }
  // One for each other instance, and each other process of this one.
  std::vector<const Link*> links() const;
  Instance describe(const Link& link) const;
  std::vector<std::string> learnt() const { return roster_.learnt(loop_.now()); }
  // The process that has taken over; 0 if there is none.
  int successor() const;

 private:
  void tick();
  void dial(Roster::Entry& entry);
  Link& add(Link::Kind kind, net::Transport::Parts connection);
  void greet(Link& link);
  Json beat();
  std::vector<Link*> open_links() const;
  Link* best_link_to(const std::string& id) const;
  Roster::Ids linked_ids() const;
  std::vector<Questions::Addressee> addressees(bool with_peers) const;

  void on_secured(Link& link) override;
  void on_message(Link& link, const Json& message, int64_t shift) override;
  void on_closed(Link& link, const std::string& cause) override;
  void on_hello(Link& link, const Json& hello);
  void on_beat(Link& link, const Json& beat);
  void on_question(Link& link, const Json& message);

  net::Loop& loop_;
  const config::Config& config_;
  const std::string id_;
  Handler& handler_;
  std::shared_ptr<const tls::Pki> pki_;
  std::optional<tls::Context> dialling_;
  std::vector<files::HostPort> registered_;
  Roster roster_;
  std::map<std::string, discovery::NameResolver> names_;
  std::vector<std::shared_ptr<Link>> links_;  // oldest first
  Questions questions_;
  net::Timer ticker_;
  const TimePoint started_at_;
  TimePoint beaten_at_ = kLongAgo;
  bool has_heard_a_peer_ = false;
  bool has_handed_over_ = false;
};

}  // namespace kubefront::peers
