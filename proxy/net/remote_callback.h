#pragma once

#include "proxy/net/loop.h"

namespace kubefront::net {

// A callback that any thread may ask for, and that runs on its loop unless it is cancelled first.
// Whoever calls post() must keep it from being destroyed meanwhile, as with a lock.
class RemoteCallback {
 public:
  RemoteCallback(Loop& loop, Callback callback) : loop_(loop), callback_(callback) {}

  // Call on the loop, before the first post().
  void arm() {
    if (!armed_) armed_ = std::make_shared<Callback>(callback_);
  }
  void cancel() { armed_.reset(); }

  void post() const {
    loop_.post([weak = std::weak_ptr(armed_)] {
      if (const auto callback = weak.lock()) (*callback)();
    });
  }

 private:
  Loop& loop_;
  Callback callback_;
  std::shared_ptr<Callback> armed_;
};

}  // namespace kubefront::net
