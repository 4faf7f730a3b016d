#include "proxy/supervisor/signals.h"

#include <fmt/core.h>
#include <sys/signalfd.h>

#include <csignal>

#include "files/error.h"

namespace kubefront::supervisor {
namespace {

constexpr std::array<std::pair<int, const char*>, 4> kSignals{
    {{SIGTERM, "SIGTERM"}, {SIGINT, "SIGINT"}, {SIGHUP, "SIGHUP"}, {SIGUSR2, "SIGUSR2"}}};

Descriptor block_and_open() {
  sigset_t set;
  sigemptyset(&set);
  for (const auto& [number, name] : kSignals) sigaddset(&set, number);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);
  Descriptor source(signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!source) throw Error("cannot watch for signals; raise the descriptor limit");
  return source;
}

}  // namespace

Signals::Signals(net::Loop& loop, std::function<void(const Signal&)> handle)
    : source_(block_and_open()),
      readable_(loop, source_.get(), net::Readiness::For::kReading,
                Callback::to<&Signals::on_readable>(this)),
      handle_(std::move(handle)) {
  readable_.enable(true);
}

void Signals::on_readable() {
  signalfd_siginfo info{};
  if (read(source_.get(), &info, sizeof info) != sizeof info) return;
  for (const auto& [number, name] : kSignals) {
    if (number != static_cast<int>(info.ssi_signo)) continue;
    handle_({number, name,
             info.ssi_code == SI_KERNEL
                 ? "the terminal"
                 : fmt::format("uid {}, pid {}", info.ssi_uid, info.ssi_pid)});
  }
}

}  // namespace kubefront::supervisor
