#include "proxy/server/load_shedder.h"

#include <algorithm>

#include "proxy/base/log.h"
#include "proxy/net/descriptor_budget.h"

namespace kubefront::server {
namespace {

// Shedding leaves a margin, so that there is no census for each read.
size_t goal_of(const MemoryBudget& memory) {
  return memory.limit() / 8 * 7;
}

}  // namespace

// The shared lock guards it until all have reported, and after that it does not change.
struct LoadShedder::Census {
  Resource resource;
  std::vector<const LoadShedder*> reported;
  std::vector<Holder> holders;
  size_t complete_reports = 0;
  std::unordered_set<uint64_t> to_close;  // by serial number
  bool is_judged = false;
};

LoadShedder::LoadShedder(net::Loop& loop, OwnerSet<Session>& sessions, Counts& counts,
                         Shared& shared)
    : loop_(loop),
      sessions_(sessions),
      counts_(counts),
      shared_(shared),
      memory_(shared.memory, Callback::to<&LoadShedder::on_memory_exceeded>(this)),
      shed_soon_(Callback::to<&LoadShedder::shed_memory>(this)) {
  const std::lock_guard lock(shared.mutex_);
  shared.workers_.push_back(this);
}

// This worker reads nothing more until the verdict, so that memory cannot run away meanwhile.
void LoadShedder::shed_memory() {
  constexpr Duration kLongestPause = 100ms;
  loop_.finish_turn();  // what has ended is refunded only when it is destroyed
  if (memory_.used() <= goal_of(memory_)) return;
  const CensusPtr census = join_census(Resource::kMemory);
  if (!report(census)) return;
  std::unique_lock lock(shared_.mutex_);
  if (!shared_.judged_.wait_for(lock, kLongestPause, [&] { return census->is_judged; })) return;
  lock.unlock();
  carry_out(*census);
  loop_.finish_turn();
}

void LoadShedder::make_room() {
  if (loop_.now() >= shared_.next_look_for_room_.load())
    report(join_census(Resource::kConnections));
}

LoadShedder::CensusPtr LoadShedder::join_census(Resource resource) {
  const std::lock_guard lock(shared_.mutex_);
  CensusPtr& running = shared_.running_[static_cast<size_t>(resource)];
  if (running) return running;
  running = std::make_shared<Census>(Census{resource});
  for (LoadShedder* worker : shared_.workers_) {
    if (worker != this) worker->loop_.post([worker, census = running] { worker->report(census); });
  }
  return running;
}

// False if this worker had reported already.
bool LoadShedder::report(const CensusPtr& census) {
  std::unique_lock lock(shared_.mutex_);
  if (std::ranges::count(census->reported, this) > 0) return false;
  census->reported.push_back(this);
  lock.unlock();
  const std::vector<Holder> holders = holders_of(census->resource);
  lock.lock();
  census->holders.insert(census->holders.end(), holders.begin(), holders.end());
  const bool is_last = ++census->complete_reports == shared_.workers_.size();
  lock.unlock();
  if (is_last) judge(census);
  return true;
}

std::vector<Holder> LoadShedder::holders_of(Resource resource) {
  // A download or a handshake that moves holds much, but is not what fills memory.
  constexpr size_t kMovingDiscount = 32;
  std::vector<Holder> holders;
  sessions_.visit_each([&](Session& session) {
    const Session::Usage usage = session.usage();
    const bool is_memory = resource == Resource::kMemory;
    const size_t amount = is_memory ? usage.bytes : usage.descriptors;
    const size_t moving = is_memory ? usage.moving_bytes : 0;
    const size_t blame = amount - moving + moving / kMovingDiscount;
    if (amount > 0)
      holders.push_back({usage.payer, session.serial(), amount, blame, usage.new_until});
  });
  return holders;
}

void LoadShedder::judge(const CensusPtr& census) {
  census->resource == Resource::kMemory ? judge_memory(*census) : judge_connections(*census);
  const std::lock_guard lock(shared_.mutex_);
  census->is_judged = true;
  shared_.running_[static_cast<size_t>(census->resource)].reset();
  shared_.judged_.notify_all();
  if (census->to_close.empty()) return;
  for (LoadShedder* worker : shared_.workers_) {
    worker->loop_.post([worker, census] { worker->carry_out(*census); });
  }
}

void LoadShedder::judge_memory(Census& census) const {
  size_t held = 0;
  for (const Holder& holder : census.holders) held += holder.amount;
  for (Ranking ranking(census.holders); held > goal_of(memory_);) {
    const Holder holder = ranking.take();
    held -= holder.amount;
    census.to_close.insert(holder.serial);
  }
}

void LoadShedder::judge_connections(Census& census) const {
  constexpr size_t kFew = 16;
  size_t total = 0;
  size_t of_strangers = 0;
  for (const Holder& holder : census.holders) {
    total += holder.amount;
    of_strangers += holder.payer.is_stranger() ? holder.amount : 0;
  }
  // New connections get their time, and meanwhile newcomers wait in the kernel's queue.
  const TimePoint now = loop_.now();
  std::erase_if(census.holders, [now](const Holder& holder) { return now < holder.new_until; });

  const size_t many = std::max(kFew, total / 4);
  size_t freed = 0;
  for (Ranking ranking(census.holders); freed <= total / 16 && ranking.greatest_blame() > many;) {
    const Holder holder = ranking.take();
    freed += holder.amount;
    census.to_close.insert(holder.serial);
  }
  shared_.next_look_for_room_ = now + (freed > 0 ? 10ms : 100ms);
  if (freed > 0 || of_strangers > many) shared_.limiter_.expect_room(now);
}

void LoadShedder::carry_out(const Census& census) {
  const config::Limit limit = census.resource == Resource::kMemory ? config::Limit::kBufferedBytes
                              : net::has_descriptor_for(net::DescriptorUse::kOptional)
                                  ? config::Limit::kConnections
                                  : config::Limit::kDescriptors;
  sessions_.visit_each([&](Session& session) {
    if (!census.to_close.contains(session.serial())) return;
    if (census.resource == Resource::kMemory) {
      log::warning("closed a connection that held memory: limits.buffered_bytes is reached",
                   {{"client", session.ip()}, {"bytes", std::to_string(session.usage().bytes)}});
    } else {
      log::warning("closed a connection of a client that has many, to make room for others",
                   {{"client", session.ip()}, {"limit", to_string(limit)}});
    }
    counts_.add(config::kRefusals, limit);
    session.close();
  });
}

}  // namespace kubefront::server
