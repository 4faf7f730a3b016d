#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "proxy/renewal/renewal.h"

namespace kubefront::renewal {

// Runs the Renewal on a thread of its own. Its members are for the main thread.
class Renewer {
 public:
  Renewer() : thread_([this](const std::stop_token& stop) { run(stop); }) {}

  // Call on each change, and now and then. With no `pki`, it rests.
  void update(Context context);
  Standing standing() const;

 private:
  void run(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  Context context_;
  bool has_news_ = false;
  Standing standing_;
  std::jthread thread_;
};

}  // namespace kubefront::renewal
