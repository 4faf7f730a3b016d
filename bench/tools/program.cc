#include "bench/tools/program.h"

#include <fmt/format.h>
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <span>
#include <sstream>
#include <stdexcept>

namespace kubefront::bench {
namespace {

event_base* loop() {
  static const auto base = [] {
    const tls::Handle<event_config, event_config_free> config(event_config_new());
    event_config_set_flag(config.get(), EVENT_BASE_FLAG_PRECISE_TIMER);
    return tls::Handle<event_base, event_base_free>(event_base_new_with_config(config.get()));
  }();
  return base.get();
}

}  // namespace

void require(bool ok, std::string_view action) {
  if (!ok) throw std::runtime_error(fmt::format("cannot {}", action));
}

Options::Options(int argc, char** argv) {
  for (const std::string_view argument : std::span(argv, argc).subspan(1)) {
    const size_t equals = argument.find('=');
    require(equals != std::string_view::npos, fmt::format("read '{}' as name=value", argument));
    values_.emplace(argument.substr(0, equals), argument.substr(equals + 1));
  }
}

const std::string& Options::text(const std::string& name) const {
  require(has(name), fmt::format("start without {}=VALUE", name));
  return values_.at(name);
}

size_t Options::number(const std::string& name, size_t fallback) const {
  return has(name) ? std::stoul(text(name)) : fallback;
}

Event::Event(int descriptor, int flags, std::function<void()> callback)
    : callback_(std::move(callback)) {
  const auto run = [](int, short, void* self) {
    // A copy, because the callback may destroy this event.
    const auto callback_copy = static_cast<Event*>(self)->callback_;
    callback_copy();
  };
  event_.reset(event_new(loop(), descriptor, static_cast<short>(flags), run, this));
}

void Event::arm() {
  event_add(event_.get(), nullptr);
}

void Event::arm(Seconds delay) {
  const auto micros = std::chrono::duration_cast<std::chrono::microseconds>(delay).count();
  const timeval timeout{micros / 1'000'000, micros % 1'000'000};
  event_add(event_.get(), &timeout);
}

void serve_commands(const std::function<std::string(const std::string&, double)>& answer) {
  // The driver waits for each answer, so no line is ever left in the stream's buffer.
  Event input(STDIN_FILENO, EV_READ | EV_PERSIST, [&] {
    std::string line;
    if (!std::getline(std::cin, line)) {
      event_base_loopbreak(loop());
      return;
    }
    std::string command;
    double argument = 0;
    std::istringstream(line) >> command >> argument;
    std::cout << answer(command, argument) << std::endl;
  });
  input.arm();
  event_base_dispatch(loop());
}

int run_tool(int argc, char** argv, void (*tool)(const Options&)) {
  try {
    require(std::signal(SIGPIPE, SIG_IGN) != SIG_ERR, "ignore SIGPIPE");
    tool(Options(argc, argv));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << argv[0] << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace kubefront::bench
