#pragma once

#include "proxy/net/loop.h"
#include "proxy/request/request_info.h"

namespace kubefront::policy {

// Divides one worker's backend connections among the requests that each need one to themselves.
// Unproven clients have a capacity of their own, and are told apart by address.
class ConnectionShare {
 public:
  struct Capacity {
    size_t proven = 1024;
    size_t unproven = 256;
  };

  class Permit;

  // One client connection. Those that wait take turns.
  class Client : public ListHook<Client> {
   public:
    explicit Client(ConnectionShare& share) : share_(share) {}

    size_t held() const { return held_; }

   private:
    friend class ConnectionShare;

    ConnectionShare& share_;
    IntrusiveList<Permit> waiting_;
    TimePoint proof_due_ = kLongAgo;  // of a watch that is out with an unproven token
    uint32_t held_ = 0;
    uint32_t unanswered_ = 0;
  };

  // One request's right to a connection.
  class Permit : public ListHook<Permit> {
   public:
    Permit(Client& client, const request::RequestInfo& request)
        : client_(client), request_(request) {}

    // True at once if it is held, or its request shares a connection. After false, on_admitted()
    // follows.
    bool acquire();
    // The answer may have proven its token.
    void note_answered();
    // Also withdraws one that waits.
    void release();

    virtual void on_admitted() = 0;

   protected:
    ~Permit() = default;

   private:
    friend class ConnectionShare;

    bool try_take();
    void charge_payer();

    Client& client_;
    const request::RequestInfo& request_;
    FairShare* pool_ = nullptr;  // while it is held
    ClientId payer_ = 0;
    bool answered_ = false;
  };

  explicit ConnectionShare(net::Loop& loop)
      : loop_(loop),
        admit_soon_(Callback::to<&ConnectionShare::admit_waiting>(this)),
        admit_later_(loop, Callback::to<&ConnectionShare::admit_waiting>(this)) {}

  void set_capacity(Capacity capacity) { capacity_ = capacity; }

 private:
  bool has_room(const Client& client, const request::RequestInfo& request) const;
  bool waits_for_proof(const Client& client, const request::RequestInfo& request);
  void admit_waiting();
  void note_room() {
    if (!waiting_.empty()) loop_.defer(admit_soon_);
  }

  net::Loop& loop_;
  net::Task admit_soon_;
  net::Timer admit_later_;
  Capacity capacity_;
  FairShare proven_;
  FairShare unproven_;
  IntrusiveList<Client> waiting_;
};

}  // namespace kubefront::policy
