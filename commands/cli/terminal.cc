#include "commands/cli/terminal.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <array>
#include <cstdio>

#include "files/error.h"

namespace kubefront::cli {
namespace {

// The alternate screen, no cursor and no wrapping; and back.
constexpr std::string_view kEnter = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr std::string_view kLeave = "\x1b[?7h\x1b[?25h\x1b[?1049l";

void put(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

// An arrow key comes as ESC, `[` or `O`, any digits, and a letter.
char take_key(std::string& typed) {
  size_t length = 1;
  if (typed.starts_with("\x1b[") || typed.starts_with("\x1bO")) {
    length = std::min(typed.find_first_not_of("0123456789;", 2), typed.size() - 1) + 1;
  }
  const char last = typed[length - 1];
  typed.erase(0, length);
  if (length == 1) return last;
  if (last == 'A') return Terminal::kUp;
  return last == 'B' ? Terminal::kDown : Terminal::kNone;
}

}  // namespace

bool Terminal::is_present() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing changes the environment
  const char* kind = std::getenv("TERM");
  return isatty(STDIN_FILENO) != 0 && isatty(STDOUT_FILENO) != 0 &&
         (kind == nullptr || std::string_view(kind) != "dumb");
}

Terminal::Terminal() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH}) sigaddset(&signals, number);
  signals_ = Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!signals_ || tcgetattr(STDIN_FILENO, &saved_) != 0) {
    throw Error("cannot use this terminal; pipe the output through `cat` to print it once");
  }
  pthread_sigmask(SIG_BLOCK, &signals, &saved_signals_);
  termios raw = saved_;
  cfmakeraw(&raw);
  tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  put(kEnter);
}

Terminal::~Terminal() {
  put(kLeave);
  tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_);
  pthread_sigmask(SIG_SETMASK, &saved_signals_, nullptr);
}

size_t Terminal::height() {
  winsize size{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  return size.ws_row > 0 ? size.ws_row : 24;
}

void Terminal::draw(const std::vector<Line>& lines) {
  std::string screen = "\x1b[H";
  for (size_t i = 0; i < height(); ++i) {
    screen += i > 0 ? "\r\n\x1b[K" : "\x1b[K";
    if (i >= lines.size()) continue;
    screen += lines[i].highlighted ? "\x1b[7m" + lines[i].text + "\x1b[m" : lines[i].text;
  }
  put(screen);
}

char Terminal::read_key(std::chrono::milliseconds timeout) {
  if (!typed_.empty()) return take_key(typed_);
  std::array<pollfd, 2> sources{{{signals_.get(), POLLIN}, {STDIN_FILENO, POLLIN}}};
  if (poll(sources.data(), sources.size(), static_cast<int>(timeout.count())) <= 0) return kNone;
  if (sources[0].revents != 0) {
    signalfd_siginfo signal{};
    const bool resized =
        read(signals_.get(), &signal, sizeof signal) > 0 && signal.ssi_signo == SIGWINCH;
    return resized ? kNone : kQuit;
  }
  std::array<char, 64> bytes{};
  const ssize_t size = read(STDIN_FILENO, bytes.data(), bytes.size());
  if (size <= 0) return kQuit;
  typed_.assign(bytes.data(), static_cast<size_t>(size));
  return take_key(typed_);
}

}  // namespace kubefront::cli
