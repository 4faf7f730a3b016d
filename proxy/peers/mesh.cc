#include "proxy/peers/mesh.h"

#include <algorithm>

#include "files/error.h"
#include "proxy/base/log.h"
#include "proxy/discovery/addresses.h"
#include "proxy/discovery/own_address.h"
#include "proxy/net/socket.h"
#include "proxy/net/unix_socket.h"
#include "tls/certificate.h"
#include "tls/peer.h"

namespace kubefront::peers {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Vitals, version, file_rules, backends, demand)

namespace {

using Kind = Link::Kind;
using net::host_name;

constexpr Duration kTick = 250ms;
constexpr Duration kBetweenBeats = 500ms;
constexpr Duration kLongestSilence = 5s;
constexpr Duration kLongestStart = 3s;
// So a mistake in one instance's `peers` is forgotten everywhere soon after it is mended.
constexpr Duration kHearsayMemory = 5s;
constexpr size_t kMaxLinks = 4 * Roster::kMaxEntries;
constexpr size_t kLongestName = 255;

// Keeps a closed link until no callback runs inside it.
struct ClosedLink final : net::Disposable {
  explicit ClosedLink(std::shared_ptr<Link> closed) : link(std::move(closed)) {}

  std::shared_ptr<Link> link;
};

std::string short_text(const Json& text) {
  return text.get<std::string>().substr(0, kLongestName);
}

files::HostPort ip_and_port(const Json& text) {
  files::HostPort address = files::parse_host_port(text.get<std::string>());
  if (!address.is_ip()) throw Error("an address is not an IP address");
  return address;
}

bool is_loopback(const files::HostPort& address) {
  return net::Address(address).is_loopback();
}

// Where an instance that has dialled us from `ip` can be dialled.
files::HostPort address_of(const std::string& ip, const Json& listen) {
  std::optional<files::HostPort> found;
  for (const Json& each : listen.get_ref<const Json::array_t&>()) {
    files::HostPort address = ip_and_port(each);
    if (address.host == "0.0.0.0" || address.host == "::") address.host = ip;
    if (!found || (is_loopback(*found) && !is_loopback(address))) found = address;
  }
  if (!found) throw Error("it listens nowhere");
  return is_loopback(*found) && !is_loopback({ip}) ? files::HostPort{ip, found->port} : *found;
}

}  // namespace

Mesh::Mesh(net::Loop& loop, const config::Config& config, std::string id, Handler& handler)
    : loop_(loop),
      config_(config),
      id_(std::move(id)),
      handler_(handler),
      questions_(loop),
      ticker_(loop, Callback::to<&Mesh::tick>(this)),
      started_at_(loop.now()) {
  reconfigure();
}

Mesh::~Mesh() = default;

void Mesh::reconfigure() {
  discovery::Addresses all = config_.peers;
  discovery::add_new(all, registered_);
  roster_.configure(std::move(all));
  std::erase_if(names_, [this](const auto& name) {
    return std::ranges::count(config_.peers, name.first, &files::HostPort::host) == 0;
  });
  for (const files::HostPort& peer : config_.peers) {
    if (peer.is_ip()) continue;
    names_.try_emplace(peer.host, peer.host, config_.resolve_interval,
                       [this, name = peer.host](const std::vector<std::string>& addresses) {
                         loop_.post([this, name, addresses] {
                           roster_.note_lookup(name, addresses);
                           tick();
                         });
                       });
  }
  ticker_.start(0s);
}

void Mesh::expect(std::vector<files::HostPort> registered) {
  if (std::exchange(registered_, registered) == registered) return;
  reconfigure();
  tick();
}

void Mesh::use(std::shared_ptr<const tls::Pki> pki) {
  if (pki == pki_) return;
  pki_ = std::move(pki);
  dialling_.reset();
  if (!pki_ || !pki_->front_proxy) return;
  // It verifies nothing, since why_no_peer() does.
  dialling_ = tls::Context::client({}, config_.endpoint ? config_.endpoint->host : "kubefront",
                                   &*pki_->front_proxy);
  for (Link* link : open_links()) {
    if (link->credential.empty()) continue;
    const std::string problem = tls::why_no_peer(*pki_, link->credential, link->verified_at);
    if (!problem.empty()) link->close(problem);
  }
}

void Mesh::remember(const std::vector<std::string>& addresses) {
  for (const std::string& address : addresses)
    roster_.expect(files::parse_host_port(address), loop_.now() + Roster::kMemory);
}

void Mesh::tick() {
  const TimePoint now = loop_.now();
  // A process on this host is there until the kernel says otherwise.
  for (Link* link : open_links()) {
    if (link->kind == Kind::kPeer && link->silence() > kLongestSilence)
      link->close("it does not answer");
  }
  const Roster::Ids linked = linked_ids();
  roster_.expire(linked, now);
  for (Roster::Entry& entry : roster_.entries()) {
    if (!linked.contains(entry.id) && now >= entry.dial_at) dial(entry);
  }
  if (!links_.empty() && now - beaten_at_ + kTick / 2 >= kBetweenBeats) {
    beaten_at_ = now;
    const Json message = beat();
    for (Link* link : open_links()) {
      if (link->has_greeted() && link->silence() <= kLongestSilence) link->send(message);
    }
  }
  ticker_.start(kTick);
}

void Mesh::dial(Roster::Entry& entry) {
  const auto is_dialling = [&](const auto& link) {
    return link->was_dialled && link->address == entry.address;
  };
  if (!dialling_ || has_handed_over_ || std::ranges::any_of(links_, is_dialling)) return;
  if (discovery::is_own_address(config_.listen, entry.address)) {
    entry.is_own = true;
    return;
  }
  int error = 0;
  Descriptor socket = net::start_connect(net::Address(entry.address), error);
  if (!socket) {
    entry.problem = net::describe_error(error);
    return;
  }
  net::tune(socket.get(), config_.timeouts.keepalive);
  Link& link = add(Kind::kPeer,
                   {std::move(socket), std::make_unique<tls::Engine>(*dialling_, tls::kOfferPeer)});
  link.address = entry.address;
  link.was_dialled = true;
  link.transport().start_tls_client();
}

Link& Mesh::add(Kind kind, net::Transport::Parts connection) {
  Link::Owner& owner = *this;
  return *links_.emplace_back(std::make_shared<Link>(loop_, kind, std::move(connection), owner));
}

void Mesh::accept_peer(net::Transport::Parts connection, const std::string& ip) {
  if (has_handed_over_ || links_.size() >= kMaxLinks) return;
  Link& link = add(Kind::kPeer, std::move(connection));
  link.address.host = ip;
  if (tls::Engine* engine = link.transport().tls()) link.credential = engine->presented_chain();
  link.verified_at = tls::unix_now();
  greet(link);
}

void Mesh::add_predecessor(Descriptor socket) {
  const int pid = net::peer_of(socket.get()).pid;
  add(Kind::kPredecessor, {std::move(socket)}).pid = pid;
}

void Mesh::accept_successor(Descriptor socket) {
  const int pid = net::peer_of(socket.get()).pid;
  Link& link = add(Kind::kSuccessor, {std::move(socket)});
  link.pid = pid;
  greet(link);
}

void Mesh::hand_over() {
  has_handed_over_ = true;
  for (Link* link : open_links()) {
    if (link->kind != Kind::kSuccessor) link->close("this process has handed over");
  }
}

void Mesh::greet(Link& link) {
  Json listen = Json::array();
  for (const files::HostPort& address : config_.listen) listen.push_back(address.to_string());
  link.send({{"type", "hello"}, {"id", id_}, {"host", host_name()}, {"listen", std::move(listen)}});
}

// It vouches for the instances that are linked with us, and for those that we are told to expect.
Json Mesh::beat() {
  const Roster::Ids linked = linked_ids();
  const std::vector<Instance> absent = roster_.missing(linked);
  Json members = Json::array();
  for (const Roster::Entry& entry : roster_.entries()) {
    const std::string address = entry.address.to_string();
    const bool is_expected =
        !entry.configured_as.empty() && std::ranges::count(absent, address, &Instance::address) > 0;
    if (is_expected || linked.contains(entry.id))
      members.push_back({{"address", address}, {"id", entry.id}, {"host", entry.host}});
  }
  return {{"type", "beat"},
          {"members", std::move(members)},
          {"vitals", Json(nlohmann::json(handler_.vitals()))}};
}

void Mesh::spread(const Json& state) {
  for (Link* link : open_links()) {
    if (link->has_greeted()) link->send({{"type", "state"}, {"state", state}});
  }
}

void Mesh::ask(const Json& question, Duration patience, Questions::Done done) {
  questions_.ask(question, patience, addressees(true), std::move(done));
}

std::vector<Questions::Addressee> Mesh::addressees(bool with_peers) const {
  std::vector<Questions::Addressee> all;
  for (Link* link : open_links()) {
    if (link->kind == Kind::kPredecessor) {
      const bool answers = link->has_greeted() && link->silence() <= kLongestSilence;
      all.push_back({describe(*link), answers ? link : nullptr});
      if (!answers) all.back().instance.problem = "it does not answer";
    } else if (with_peers && link == best_link_to(link->id)) {
      all.push_back({describe(*link), link});
    }
  }
  for (Instance& absent : with_peers ? missing() : std::vector<Instance>())
    all.push_back({std::move(absent)});
  return all;
}

void Mesh::on_secured(Link& link) {
  tls::Engine& engine = *link.transport().tls();
  if (!engine.chose_peer_protocol()) throw Error("it is no kubefront");
  link.credential = engine.presented_chain();
  link.verified_at = tls::unix_now();
  const std::string problem = tls::why_no_peer(*pki_, link.credential, link.verified_at);
  if (!problem.empty()) throw Error(problem);
}

void Mesh::on_message(Link& link, const Json& message, int64_t shift) {
  const std::string type = message.at("type");
  if (!link.has_greeted()) return on_hello(link, message);
  if (type == "beat") return on_beat(link, message);
  if (type == "question") return on_question(link, message);
  if (type == "answer") return questions_.on_answer(link, message);
  if (type != "state") return;
  handler_.on_state(message.at("state"), shift);
  link.has_sent_state = true;
  has_heard_a_peer_ = has_heard_a_peer_ || link.kind == Kind::kPeer;
}

void Mesh::on_hello(Link& link, const Json& hello) {
  const std::string id = short_text(hello.at("id"));
  if (id.empty()) throw Error("it has no id");
  link.host = short_text(hello.at("host"));
  if (link.kind == Kind::kPeer && id == id_) {
    // An address that is translated, or shared, has led back to us.
    if (Roster::Entry* entry = roster_.find(link.address)) entry->is_own = true;
    return link.close("");
  }
  if (link.kind == Kind::kPeer) {
    if (!link.was_dialled) link.address = address_of(link.address.host, hello.at("listen"));
    roster_.note_link(link.address, id, link.host, loop_.now());
  }
  const bool is_news = link.kind == Kind::kPeer && best_link_to(id) == nullptr;
  link.id = id;
  if (is_news) log::info("linked with a peer", {{"peer", describe(link).title()}});
  if (link.was_dialled || link.kind == Kind::kPredecessor) greet(link);
  link.send({{"type", "state"}, {"state", handler_.state()}});
  link.send(beat());
}

void Mesh::on_beat(Link& link, const Json& beat) {
  link.vitals = nlohmann::json(beat.at("vitals")).get<Vitals>();
  if (link.kind == Kind::kSuccessor) return;
  const bool is_from_this_host = link.kind != Kind::kPeer || is_loopback(link.address);
  for (const Json& member : beat.at("members").get_ref<const Json::array_t&>()) {
    const files::HostPort address = ip_and_port(member.at("address"));
    const std::string id = short_text(member.at("id"));
    if (id == id_ || (is_loopback(address) && !is_from_this_host)) continue;
    const bool is_new = roster_.find(address) == nullptr;
    Roster::Entry* entry = roster_.expect(address, loop_.now() + kHearsayMemory);
    if (entry == nullptr || id.empty() || best_link_to(entry->id) != nullptr) continue;
    if (is_new || entry->configured_as.empty()) {
      entry->id = id;
      entry->host = short_text(member.at("host"));
    }
    if (is_new) dial(*entry);
  }
}

void Mesh::on_question(Link& link, const Json& message) {
  // Our old processes get less time, so that our answer is not late for their sake.
  const Duration patience =
      std::clamp<int64_t>(time_from(message.at("patience")), 0, 60'000) * 1ms * 2 / 3;
  const Json asked{{"number", message.at("number")}, {"question", message.at("question")}};
  handler_.answer(asked.at("question"), [this, asked, patience, weak = link.weak_from_this(),
                                         is_peer = link.kind == Kind::kPeer](Json own) {
    questions_.ask(asked.at("question"), patience,
                   is_peer ? addressees(false) : std::vector<Questions::Addressee>(),
                   [asked, weak, own = std::move(own)](const Answers& old) {
                     if (const auto asker = weak.lock())
                       asker->send(Questions::reply_to(asked, own, old));
                   });
  });
}

void Mesh::on_closed(Link& link, const std::string& cause) {
  loop_.dispose(std::make_unique<ClosedLink>(link.shared_from_this()));
  std::erase(links_, link.shared_from_this());
  Link* other = link.kind == Kind::kPeer ? best_link_to(link.id) : nullptr;
  if (link.kind == Kind::kPeer && other == nullptr && !has_handed_over_) {
    if (link.has_greeted())
      log::warning("lost a peer", {{"peer", describe(link).title()}, {"cause", cause}});
    for (Roster::Entry& entry : roster_.entries()) {
      if (entry.address != link.address && (entry.id != link.id || link.id.empty())) continue;
      // A handshake costs more than a refused connection, and one with ourselves brings nothing.
      entry.dial_at = loop_.now() + (cause.empty()                                   ? 10s
                                     : link.credential.empty() || link.has_greeted() ? 0s
                                                                                     : 1s);
      if (cause.empty()) continue;
      entry.is_own = false;
      if (std::exchange(entry.problem, cause) != cause && !link.has_greeted()) {
        log::warning("cannot reach a peer", {{"peer", entry.describe().title()}, {"cause", cause}});
      }
    }
  }
  questions_.on_closed(link, other, cause);
}

std::vector<Link*> Mesh::open_links() const {
  std::vector<Link*> all(links_.size());
  std::ranges::transform(links_, all.begin(), [](const auto& link) { return link.get(); });
  return all;
}

// Two instances may dial each other at once, and during an upgrade two processes have one id. The
// oldest link is the process that serves, unless it has gone quiet.
Link* Mesh::best_link_to(const std::string& id) const {
  Link* best = nullptr;
  for (const auto& link : links_) {
    if (link->kind != Kind::kPeer || id.empty() || link->id != id) continue;
    if (best == nullptr || best->silence() > link->silence() + 3 * kBetweenBeats) best = link.get();
  }
  return best;
}

Roster::Ids Mesh::linked_ids() const {
  Roster::Ids ids;
  for (const auto& link : links_) {
    if (link->kind == Kind::kPeer && link->has_greeted()) ids.insert(link->id);
  }
  return ids;
}

std::vector<const Link*> Mesh::links() const {
  std::vector<const Link*> chosen;
  for (const auto& link : links_) {
    if (link->kind != Kind::kPeer || link.get() == best_link_to(link->id))
      chosen.push_back(link.get());
  }
  return chosen;
}

Instance Mesh::self() const {
  const files::HostPort& listen = config_.listen.front();
  for (const files::HostPort& peer : config_.peers) {
    if (peer.is_ip() && discovery::is_own_address(config_.listen, peer))
      return {host_name(), peer.to_string(), false, true};
  }
  return {host_name(), listen.to_string(), false, true};
}

Instance Mesh::describe(const Link& link) const {
  if (link.kind != Kind::kPeer) {
    return {host_name() + ", old process " + std::to_string(link.pid), self().address, true, true};
  }
  const std::optional<Instance> known = roster_.describe(link.id);
  return {link.host, known ? known->address : link.address.to_string(), false, true};
}

bool Mesh::is_caught_up(bool knows_nothing, bool awaits_list) const {
  const Duration waited = loop_.now() - started_at_;
  if (waited >= kLongestStart) return true;
  const bool awaits_any =
      roster_.awaits_lookup() ||
      std::ranges::any_of(links_, [](const auto& link) { return !link->has_sent_state; });
  if (has_heard_a_peer_) return waited >= 1s || !awaits_any;
  return !awaits_any && (!knows_nothing || (missing().empty() && !awaits_list));
}

int Mesh::successor() const {
  int pid = 0;
  for (const auto& link : links_) {
    if (link->kind == Kind::kSuccessor) pid = link->pid;
  }
  return pid;
}

}  // namespace kubefront::peers
