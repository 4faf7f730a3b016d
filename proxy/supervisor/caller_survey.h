#pragma once

#include <list>

#include "proxy/server/worker_pool.h"

namespace kubefront::supervisor {

// Gathers the callers for the admin listener. That walks every open request, so the workers get a
// rest after each survey, and those who ask meanwhile share the next.
class CallerSurvey {
 public:
  using Receive = std::function<void(server::WorkerPool::SnapshotPtr)>;

  CallerSurvey(net::Loop& loop, server::WorkerPool& workers)
      : loop_(loop),
        workers_(workers),
        rested_(loop, Callback::to<&CallerSurvey::run_next>(this)) {}

  void ask(observe::Grouping grouping, Receive receive);

 private:
  struct Question {
    observe::Grouping grouping;
    std::vector<Receive> receivers;
  };

  void run_next();

  net::Loop& loop_;
  server::WorkerPool& workers_;
  std::list<Question> waiting_;
  net::Timer rested_;
  bool busy_ = false;  // with a survey, or the rest after it
};

}  // namespace kubefront::supervisor
