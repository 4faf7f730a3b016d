#pragma once

#include <event2/event.h>

#include <chrono>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "tls/handles.h"

// What both tools need around their work: options, a loop, timers and commands.
namespace kubefront::bench {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Throws std::runtime_error("cannot ...") unless `ok`.
void require(bool ok, std::string_view action);

// Arguments of the form name=value.
class Options {
 public:
  Options(int argc, char** argv);

  bool has(const std::string& name) const { return values_.contains(name); }
  const std::string& text(const std::string& name) const;
  size_t number(const std::string& name, size_t fallback) const;

 private:
  std::map<std::string, std::string> values_;
};

class Event {
 public:
  Event(int descriptor, int flags, std::function<void()> callback);
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;

  void arm();
  void arm(Seconds delay);
  void disarm() { event_del(event_.get()); }
  // Runs the callback later in this turn of the loop.
  void trigger() { event_active(event_.get(), 0, 0); }

 private:
  std::function<void()> callback_;
  tls::Handle<event, event_free> event_;
};

// Runs the loop until standard input closes, so that a tool never outlives the driver. Each line
// of input is a command and a number, and is answered with one line of JSON.
void serve_commands(const std::function<std::string(const std::string&, double)>& answer);

int run_tool(int argc, char** argv, void (*tool)(const Options&));

}  // namespace kubefront::bench
