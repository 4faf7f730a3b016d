#include "proxy/server/ledger.h"

namespace kubefront::server {

Ledger::Ticket::~Ticket() {
  const std::lock_guard lock(ledger_.mutex_);
  --ledger_.open_;
  --ledger_.by_worker_[worker_];
  if (!ip_.empty() && --ledger_.by_address_[ip_] == 0) ledger_.by_address_.erase(ip_);
}

bool Ledger::Ticket::assign_address(const std::string& ip, size_t limit) {
  const std::lock_guard lock(ledger_.mutex_);
  size_t& count = ledger_.by_address_[ip];
  if (count >= limit) return false;
  ++count;
  ip_ = ip;
  return true;
}

std::unique_ptr<Ledger::Ticket> Ledger::admit(size_t limit) {
  const std::lock_guard lock(mutex_);
  if (open_ >= limit) return nullptr;
  // Ties go round, or short connections that come one at a time would all meet one worker.
  size_t worker = admitted_++ % by_worker_.size();
  for (size_t other = 0; other < by_worker_.size(); ++other) {
    if (by_worker_[other] < by_worker_[worker]) worker = other;
  }
  ++open_;
  ++by_worker_[worker];
  return std::make_unique<Ticket>(*this, worker);
}

size_t Ledger::open() const {
  const std::lock_guard lock(mutex_);
  return open_;
}

uint64_t Ledger::opened_and_closed() const {
  const std::lock_guard lock(mutex_);
  return 2 * admitted_ - open_;
}

std::vector<size_t> Ledger::by_worker() const {
  const std::lock_guard lock(mutex_);
  return by_worker_;
}

}  // namespace kubefront::server
