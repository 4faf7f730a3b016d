#include "proxy/server/load_shedder.h"

#include <algorithm>
#include <bit>
#include <queue>

#include "proxy/net/descriptor_budget.h"

namespace kubefront::server {
namespace {

struct Holder {
  Session* session;
  size_t amount;  // what closing it frees
  size_t blame;   // what it counts for
  TimePoint new_until;
};

// Gives out the connections of whichever client has the most blame left: first those with the most,
// and of those that are about alike the oldest.
class Ranking {
 public:
  void add(ClientId client, Holder holder) {
    Client& entry = clients_[client];
    entry.blame += holder.blame;
    entry.holders.push_back(holder);
  }

  void sort() {
    const auto rank = [](const Holder& holder) {
      return std::pair(std::bit_width(holder.blame / 4), -holder.new_until.time_since_epoch());
    };
    for (auto& [id, client] : clients_) {
      std::ranges::sort(client.holders, {}, rank);
      by_blame_.emplace(client.blame, &client);
    }
  }

  bool empty() const { return by_blame_.empty(); }
  size_t greatest_blame() const { return empty() ? 0 : by_blame_.top().first; }

  Holder take() {
    Client& client = *by_blame_.top().second;
    by_blame_.pop();
    const Holder holder = client.holders.back();
    client.holders.pop_back();
    client.blame -= holder.blame;
    if (!client.holders.empty()) by_blame_.emplace(client.blame, &client);
    return holder;
  }

 private:
  struct Client {
    size_t blame = 0;
    std::vector<Holder> holders;
  };

  std::unordered_map<ClientId, Client> clients_;
  std::priority_queue<std::pair<size_t, Client*>> by_blame_;
};

}  // namespace

LoadShedder::LoadShedder(net::Loop& loop, OwnerSet<Session>& sessions, const config::Limits& limits,
                         config::Refusals& refusals)
    : loop_(loop),
      sessions_(sessions),
      refusals_(refusals),
      memory_(limits.buffered_bytes, Callback::to<&LoadShedder::on_memory_exceeded>(this)),
      shed_soon_(Callback::to<&LoadShedder::shed_memory>(this)) {}

void LoadShedder::shed_memory() {
  // A download or a handshake that moves holds much, but is not what fills memory.
  constexpr size_t kMovingDiscount = 32;
  loop_.finish_turn();  // what has ended is refunded only when it is destroyed
  // With a margin, so that the ranking is not made again for each read.
  const size_t goal = memory_.limit() / 8 * 7;
  if (memory_.used() <= goal) return;
  Ranking ranking;
  sessions_.visit_each([&](Session& session) {
    const Session::Usage usage = session.usage();
    if (usage.bytes == 0) return;
    const size_t blame = usage.bytes / (usage.is_moving ? kMovingDiscount : 1);
    ranking.add(usage.client, {&session, usage.bytes, blame, usage.new_until});
  });
  ranking.sort();
  for (size_t held = memory_.used(); held > goal && !ranking.empty();) {
    const Holder holder = ranking.take();
    held -= holder.amount;
    log::warning("closed a connection that held memory: limits.buffered_bytes is reached",
                 {{"client", holder.session->ip()}, {"bytes", std::to_string(holder.amount)}});
    refusals_.add(config::Limit::kBufferedBytes);
    holder.session->close();
  }
  loop_.finish_turn();
}

bool LoadShedder::make_room() {
  constexpr size_t kFew = 16;
  if (loop_.now() < next_look_for_room_) return false;
  Ranking ranking;
  size_t total = 0;
  size_t unproven = 0;
  sessions_.visit_each([&](Session& session) {
    const Session::Usage usage = session.usage();
    total += usage.descriptors;
    if (usage.client == request::kUnproven) unproven += usage.descriptors;
    if (loop_.now() < usage.new_until) return;  // meanwhile newcomers wait in the kernel's queue
    ranking.add(usage.client, {&session, usage.descriptors, usage.descriptors, usage.new_until});
  });
  ranking.sort();
  const config::Limit limit = net::has_descriptor_for(net::DescriptorUse::kOptional)
                                  ? config::Limit::kConnections
                                  : config::Limit::kDescriptors;
  const size_t many = std::max(kFew, total / 4);
  size_t freed = 0;
  while (freed <= total / 16 && ranking.greatest_blame() > many) {
    const Holder holder = ranking.take();
    freed += holder.amount;
    log::warning("closed a connection of a client that has many, to make room for others",
                 {{"client", holder.session->ip()}, {"limit", to_string(limit)}});
    refusals_.add(limit);
    holder.session->close();
  }
  next_look_for_room_ = loop_.now() + (freed > 0 ? 10ms : 100ms);
  return freed > 0 || unproven > many;
}

}  // namespace kubefront::server
