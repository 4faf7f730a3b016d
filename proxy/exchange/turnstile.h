#pragma once

#include "proxy/net/loop.h"

namespace kubefront::exchange {

// Each unanswered request of a client that the apiserver may not know takes a backend connection
// of its own. This lets one client connection have only so many; the others wait their turn.
class Turnstile {
 public:
  class Visitor : public ListHook<Visitor> {
   public:
    virtual void on_admitted() = 0;

   protected:
    ~Visitor() = default;

   private:
    friend class Turnstile;

    bool inside_ = false;
  };

  explicit Turnstile(net::Loop& loop)
      : loop_(loop), admit_soon_(Callback::to<&Turnstile::admit>(this)) {}

  // Calls on_admitted(), at once if there is room.
  void enter(Visitor& visitor) {
    waiting_.push_back(visitor);
    admit();
  }

  // Harmless for a visitor that never entered, or has left.
  void leave(Visitor& visitor) {
    visitor.unlink();
    if (!std::exchange(visitor.inside_, false)) return;
    --inside_;
    if (!waiting_.empty()) loop_.defer(admit_soon_);
  }

 private:
  static constexpr size_t kRoom = 100;  // what the apiserver allows one connection

  void admit() {
    while (inside_ < kRoom && !waiting_.empty()) {
      Visitor& next = waiting_.front();
      waiting_.pop_front();
      next.inside_ = true;
      ++inside_;
      next.on_admitted();
    }
  }

  net::Loop& loop_;
  net::Task admit_soon_;
  IntrusiveList<Visitor> waiting_;
  size_t inside_ = 0;
};

}  // namespace kubefront::exchange
