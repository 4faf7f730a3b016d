#pragma once

#include <cstdint>
#include <unordered_map>

namespace kubefront {

// Stands for whoever pays for a shared resource.
using ClientId = uint64_t;

// Divides a resource among clients whose number is unknown: each may take more only while it holds
// less than is free. So one alone gets half, N together get N/(N+1), and a newcomer finds room.
class FairShare {
 public:
  double held_by(ClientId client) const {
    const auto found = held_.find(client);
    return found == held_.end() ? 0 : found->second;
  }
  double free_of(double capacity) const { return capacity - total_; }
  bool has_room(ClientId client, double capacity) const {
    return free_of(capacity) >= 1 && held_by(client) < free_of(capacity);
  }

  // A negative amount gives back.
  void add(ClientId client, double amount) {
    total_ += amount;
    if ((held_[client] += amount) <= 0) held_.erase(client);
  }

  // For a rate: gives `amount` back, from each client in proportion.
  void refill(double amount) {
    const double kept = amount < total_ ? 1 - amount / total_ : 0;
    total_ = 0;
    for (auto& [client, held] : held_) total_ += held = held * kept < 0.01 ? 0 : held * kept;
    std::erase_if(held_, [](const auto& entry) { return entry.second == 0; });
  }

 private:
  std::unordered_map<ClientId, double> held_;
  double total_ = 0;
};

}  // namespace kubefront
