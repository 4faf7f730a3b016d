#include "proxy/renewal/renewer.h"

namespace kubefront::renewal {

void Renewer::update(Context context) {
  const std::lock_guard lock(mutex_);
  if (context.pki != context_.pki || context.apiservers.empty() != context_.apiservers.empty() ||
      context.config.file_digest != context_.config.file_digest) {
    has_news_ = true;
    changed_.notify_one();
  }
  context_ = std::move(context);
}

Standing Renewer::standing() const {
  const std::lock_guard lock(mutex_);
  return context_.pki ? standing_ : Standing();
}

void Renewer::run(const std::stop_token& stop) {
  Renewal renewal;
  std::unique_lock lock(mutex_);
  while (!stop.stop_requested()) {
    has_news_ = false;
    Duration pause = 1h;
    if (context_.pki) {
      const Context context = context_;
      lock.unlock();
      pause = renewal.step(context, stop);
      lock.lock();
      standing_ = renewal.standing();
    }
    changed_.wait_for(lock, stop, pause, [this] { return has_news_; });
  }
}

}  // namespace kubefront::renewal
