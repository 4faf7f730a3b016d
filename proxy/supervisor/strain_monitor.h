#pragma once

#include "proxy/admit/list_queue.h"
#include "proxy/health/health_monitor.h"

namespace kubefront::supervisor {

// Tells the list queue whether the apiservers are strained. It measures only while the queue asks.
class StrainMonitor {
 public:
  StrainMonitor(net::Loop& loop, health::HealthMonitor& health, admit::ListQueue& queue)
      : health_(health), queue_(queue), timer_(loop, Callback::to<&StrainMonitor::report>(this)) {
    queue.change([&](admit::ListAllowance& lists) {
      lists.start_measuring = [this, &loop] { loop.post([this] { measure(); }); };
    });
  }

 private:
  void measure() {
    constexpr Duration kInterval = 20ms;
    health_.ping_usable();
    timer_.start(kInterval);
  }

  void report() {
    bool goes_on = false;
    queue_.change(
        [&](admit::ListAllowance& lists) { goes_on = lists.note_strain(health_.are_strained()); });
    if (goes_on) measure();
  }

  health::HealthMonitor& health_;
  admit::ListQueue& queue_;
  net::Timer timer_;
};

}  // namespace kubefront::supervisor
