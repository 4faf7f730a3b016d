// Input: what another instance sends once it has proved its credential, or the state file's ledger.
#include <sys/socket.h>

#include "proxy/admin/admin_site.h"
#include "proxy/admin/combine.h"
#include "proxy/admin/ledger.h"
#include "proxy/admin/rule_json.h"
#include "proxy/admit/throttle.h"
#include "proxy/peers/mesh.h"
#include "tests/fuzz/fuzz.h"

using namespace kubefront;
using admin::Json;

namespace {

constexpr std::array kTargets{"/status", "/rules", "/history", "/callers?limit=2",
                              "/client-certificates"};

Json own_body(const std::string& target) {
  admin::Report report{
      .now = 1000,
      .mode = "terminate",
      .backends = {{.name = "cp1", .address = "10.0.0.1:1", .state = health::BackendState::kReady}},
      .drains = {{"10.0.0.1:1", 1, 2}}};
  observe::CallerTable callers;
  callers.add({.principal = std::make_shared<request::Principal>(), .address = "10.0.0.9"},
              {.requests = 1}, TimePoint(1h));
  report.callers = std::make_shared<observe::CallerSnapshot>(
      callers.snapshot(observe::Grouping::kUser, TimePoint(1h)));
  report.client_certificates.emplace_back();
  admin::AdminSite site;
  site.sample(report);
  Json body = Json::parse(site.respond({"GET", target, admin::Access::kNames}, report).body);
  if (target == "/status") body["connections"] = 0;  // the workers count it, and are not linked in
  return body;
}

class Process final : public peers::Mesh::Handler {
 public:
  Json state() override { return ledger.to_json(); }
  peers::Vitals vitals() override { return {}; }
  void on_state(const Json& state, int64_t shift) override {
    ledger.merge(admin::Ledger::from_json(state, shift));
  }
  void answer(const Json& question, std::function<void(Json)> reply) override {
    if (question.contains("measure")) admin::command_rule_from(question.at("measure"));
    reply(question);
  }

  admin::Ledger ledger;
};

}  // namespace

void fuzz(std::string_view input) {
  static const std::vector<Json> own_bodies = [] {
    log::configure({.level = log::Level::kError});
    std::vector<Json> bodies(kTargets.size());
    std::ranges::transform(kTargets, bodies.begin(), own_body);
    return bodies;
  }();
  std::array<int, 2> ends{};
  require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0, "a socket pair");
  const Descriptor theirs(ends[1]);
  net::Loop loop;
  const config::Config config;
  Process process;
  peers::Mesh mesh(loop, config, "us", process);  // with no credential, it dials nobody
  mesh.accept_peer({Descriptor(ends[0])}, "10.0.0.2");
  const auto deliver = [&](std::string_view bytes) {
    send(theirs.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    loop.post([] {});
    loop.run_one_turn();
  };

  // The first line is the hello, and then questions 1 to 5 await their answers.
  const size_t rest = std::min(input.size(), input.find('\n') + 1);
  deliver(input.substr(0, rest));
  for (size_t i = 0; i < kTargets.size(); ++i) {
    mesh.ask({}, 1h, [&, i](peers::Answers answers) {
      const Json whole =
          admin::combine(kTargets[i], own_bodies[i], mesh.self(), std::move(answers));
      require(whole.at("instances").at(0).at("answered") == true, "our own part is never lost");
      admin::to_text(whole);
    });
  }
  deliver(input.substr(rest));

  for (const peers::Link* link : mesh.links()) {
    for (const auto& [name, demand] : link->vitals.value_or(peers::Vitals()).demand) {
      admit::Throttle throttle({.rate = 0.01});
      throttle.share_rate_with({&demand});
      throttle.book_turn(demand.empty() ? 0 : demand.front().first, loop.now(), loop.now());
    }
  }
  process.ledger.expire(peers::unix_milliseconds());
  require(admin::Ledger::from_json(process.state()) == process.ledger,
          "what a peer has sent can be saved and read again");
  loop.finish_turn();
}
