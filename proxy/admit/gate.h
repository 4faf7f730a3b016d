#pragma once

#include <mutex>
#include <unordered_map>
#include <utility>

#include "proxy/admit/wait.h"
#include "proxy/base/payer.h"

namespace kubefront::admit {

// Who may have room now that a request has given something back.
enum class Freed : uint8_t { kNobody, kItsParty, kAnyone };

// Lets requests in while a limit of the whole process has room for them. Those that must wait take
// turns: first the parties, and within a party its members. The gate's lock guards the `Limit`:
//
//   struct Need { Payer payer; ... };   what one request asks for
//   bool try_take(Need&);
//   Freed give_back(const Need&);
//   bool is_full() const;               nobody at all has room, which spares a search
template <class Limit>
class Gate {
 public:
  // One request's place: outside, in the line, or inside. It leaves when it is destroyed.
  class Ticket : public ListHook<Ticket> {
   public:
    Ticket(Gate& gate, const typename Limit::Need& need) : gate_(gate), need_(need) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket() { leave(); }

    // True if it is inside. Otherwise, given a `wait`, it joins the line and is woken when it is.
    bool enter(const Wait* wait = nullptr) {
      const std::lock_guard lock(gate_.mutex_);
      if (!is_inside_ && wait_ == nullptr) {
        is_inside_ = gate_.limit_.try_take(need_);
        if (!is_inside_ && wait != nullptr) gate_.join_line(*this, *wait);
      }
      return is_inside_;
    }

    void leave() {
      const std::lock_guard lock(gate_.mutex_);
      if (wait_ != nullptr) gate_.leave_line(*this);
      if (!std::exchange(is_inside_, false)) return;
      const Freed freed = gate_.limit_.give_back(need_);
      if (freed == Freed::kAnyone) gate_.admit_waiting();
      if (freed == Freed::kItsParty) gate_.admit_one_of(need_.payer.party);
    }

    // Only while it is not in the line.
    const typename Limit::Need& need() const { return need_; }

   private:
    friend class Gate;

    Gate& gate_;
    typename Limit::Need need_;
    const Wait* wait_ = nullptr;  // while it is in the line
    bool is_inside_ = false;
  };

  struct Line {
    size_t waiting = 0;
    uint64_t delayed = 0;  // have waited, and then got in
  };

  explicit Gate(Limit limit = Limit()) : limit_(std::move(limit)) {}

  // Calls `change(Limit&)`, and lets in whoever then has room.
  template <class Change>
  void change(const Change& change) {
    const std::lock_guard lock(mutex_);
    change(limit_);
    admit_waiting();
  }

  // Returns `read(const Limit&, const Line&)`.
  template <class Read>
  auto read(const Read& read) const {
    const std::lock_guard lock(mutex_);
    return read(limit_, line_);
  }

 private:
  struct Member : ListHook<Member> {
    IntrusiveList<Ticket> tickets;
  };
  struct Party : ListHook<Party> {
    std::unordered_map<uint64_t, Member> members;
    IntrusiveList<Member> turns;
  };

  void join_line(Ticket& ticket, const Wait& wait) {
    Party& party = parties_[ticket.need_.payer.party];
    Member& member = party.members[ticket.need_.payer.member];
    if (!party.is_linked()) turns_.push_back(party);
    if (!member.is_linked()) party.turns.push_back(member);
    member.tickets.push_back(ticket);
    ticket.wait_ = &wait;
    ++line_.waiting;
  }

  void leave_line(Ticket& ticket) {
    const Payer& payer = ticket.need_.payer;
    Party& party = parties_.at(payer.party);
    ticket.unlink();
    ticket.wait_ = nullptr;
    --line_.waiting;
    if (party.members.at(payer.member).tickets.empty()) party.members.erase(payer.member);
    if (party.members.empty()) parties_.erase(payer.party);
  }

  void admit_waiting() {
    for (auto party = turns_.begin(); party != turns_.end() && !limit_.is_full();) {
      party = admit_one_of(*party) ? turns_.begin() : std::next(party);
    }
  }

  void admit_one_of(uint64_t party) {
    if (const auto found = parties_.find(party); found != parties_.end())
      admit_one_of(found->second);
  }

  bool admit_one_of(Party& party) {
    for (Member& member : party.turns) {
      Ticket& ticket = member.tickets.front();
      if (!limit_.try_take(ticket.need_)) continue;
      member.unlink();
      party.turns.push_back(member);
      party.unlink();
      turns_.push_back(party);
      ticket.is_inside_ = true;
      ticket.wait_->wake();
      ++line_.delayed;
      leave_line(ticket);
      return true;
    }
    return false;
  }

  mutable std::mutex mutex_;
  Limit limit_;
  std::unordered_map<uint64_t, Party> parties_;  // only those in the line
  IntrusiveList<Party> turns_;
  Line line_;
};

// The limit of a Gate that lets in so many of each party at once.
class Concurrency {
 public:
  struct Need {
    Payer payer;
  };

  explicit Concurrency(size_t each = 1) : each_(each) {}

  bool try_take(Need& need) {
    size_t& open = open_[need.payer.party];
    if (open >= each_) return false;
    ++open;
    return true;
  }
  Freed give_back(const Need& need) {
    if (--open_.at(need.payer.party) == 0) open_.erase(need.payer.party);
    return Freed::kItsParty;
  }
  static bool is_full() { return false; }

 private:
  size_t each_;
  std::unordered_map<uint64_t, size_t> open_;
};

}  // namespace kubefront::admit
