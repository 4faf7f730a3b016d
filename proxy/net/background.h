#pragma once

#include <functional>
#include <string>
#include <thread>

#include "proxy/net/loop.h"

namespace kubefront::net {

// A thread for one loop's work that may block, such as reading or syncing a file. Jobs run in the
// order in which they were given.
class Background {
 public:
  // `error` is what the job has thrown, or empty.
  using Done = std::function<void(const std::string& error)>;

  explicit Background(Loop& owner) : owner_(owner), thread_([this] { jobs_.run(); }) {}
  // Waits for the jobs that were given.
  ~Background() {
    jobs_.post([this] { jobs_.stop(); });
  }

  // `done` runs on the owner's loop.
  void run(std::function<void()> job, Done done) {
    jobs_.post([this, job = std::move(job), done = std::move(done)]() mutable {
      std::string error;
      try {
        job();
      } catch (const std::exception& failure) {
        error = failure.what();
      }
      owner_.post([done = std::move(done), error] { done(error); });
    });
  }

 private:
  Loop& owner_;
  Loop jobs_;
  std::jthread thread_;
};

}  // namespace kubefront::net
