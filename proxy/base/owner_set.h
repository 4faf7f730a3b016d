#pragma once

#include <memory>
#include <utility>
#include <vector>

namespace kubefront {

template <class T>
class OwnerSet;

// Base of what an OwnerSet holds.
class SetMember {
 private:
  template <class T>
  friend class OwnerSet;

  size_t slot_ = 0;
};

// Owns objects, in no order, and gives any of them up in constant time.
template <class T>
class OwnerSet {
 public:
  template <class U>
  U& add(std::unique_ptr<U> member) {
    U& added = *member;
    added.slot_ = members_.size();
    members_.push_back(std::move(member));
    return added;
  }

  std::unique_ptr<T> take(T& member) {
    const size_t slot = member.slot_;
    std::swap(members_[slot], members_.back());
    members_[slot]->slot_ = slot;
    std::unique_ptr<T> taken = std::move(members_.back());
    members_.pop_back();
    return taken;
  }

  // Misses no present member when `visit` adds or takes some, but may then see one twice.
  template <class Visit>
  void visit_each(const Visit& visit) {
    for (size_t slot = members_.size(); slot-- > 0;) {
      if (slot < members_.size()) visit(*members_[slot]);
    }
  }

  T& any() { return *members_.back(); }
  size_t size() const { return members_.size(); }
  bool empty() const { return members_.empty(); }

 private:
  std::vector<std::unique_ptr<T>> members_;
};

}  // namespace kubefront
