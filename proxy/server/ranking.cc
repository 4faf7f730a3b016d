#include "proxy/server/ranking.h"

#include <algorithm>
#include <bit>

namespace kubefront::server {

Ranking::Ranking(const std::vector<Holder>& holders) {
  for (const Holder& holder : holders) {
    Party& party = parties_[holder.payer.party];
    Member& member = party.members[holder.payer.member];
    party.blame += holder.blame;
    member.blame += holder.blame;
    member.holders.push_back(holder);
  }
  const auto rank = [](const Holder& holder) {
    return std::pair(std::bit_width(holder.blame / 4), -holder.new_until.time_since_epoch());
  };
  for (auto& [party_id, party] : parties_) {
    by_blame_.emplace(party.blame, &party);
    for (auto& [member_id, member] : party.members) {
      std::ranges::sort(member.holders, {}, rank);
      party.by_blame.emplace(member.blame, &member);
    }
  }
}

Holder Ranking::take() {
  Party& party = *by_blame_.top().second;
  Member& member = *party.by_blame.top().second;
  by_blame_.pop();
  party.by_blame.pop();
  const Holder holder = member.holders.back();
  member.holders.pop_back();
  party.blame -= holder.blame;
  member.blame -= holder.blame;
  if (!member.holders.empty()) party.by_blame.emplace(member.blame, &member);
  if (!party.by_blame.empty()) by_blame_.emplace(party.blame, &party);
  return holder;
}

}  // namespace kubefront::server
