#include "proxy/base/log_sink.h"

#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <csignal>
#include <thread>
#include <utility>

namespace kubefront::log {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// A thread starts with its creator's mask, so this leaves no moment in which it takes a signal.
class AllSignalsBlocked {
 public:
  AllSignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous_);
  }
  AllSignalsBlocked(const AllSignalsBlocked&) = delete;
  AllSignalsBlocked& operator=(const AllSignalsBlocked&) = delete;
  ~AllSignalsBlocked() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

// Whole lines that a pipe takes atomically: during an upgrade, two processes share one.
std::string_view next_piece(std::string_view lines) {
  size_t end = lines.rfind('\n', PIPE_BUF - 1);
  if (end == std::string_view::npos) end = lines.find('\n');
  return lines.substr(0, end + 1);
}

}  // namespace

Sink::Sink(int standard_stream, std::function<void()> every_second)
    : standard_stream_(standard_stream), every_second_(std::move(every_second)) {
  const AllSignalsBlocked blocked;
  std::thread([this] { run(); }).detach();
}

void Sink::redirect(Descriptor file) {
  auto other = file ? std::make_shared<const Descriptor>(std::move(file)) : nullptr;
  const std::lock_guard lock(mutex_);
  file_.swap(other);
}

void Sink::push(std::string_view line, size_t capacity) {
  const std::lock_guard lock(mutex_);
  if (queue_.size() + line.size() > capacity) {
    ++lost_lines_;
    return;
  }
  if (queue_.empty()) queued_.notify_one();
  queue_ += line;
}

void Sink::wait_until_written(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  written_.wait_until(lock, deadline, [this] { return queue_.empty() && !writing_; });
}

void Sink::run() {
  pthread_setname_np(pthread_self(), "log");
  for (auto next_tick = Clock::now() + 1s;;) {
    std::string lines;
    {
      std::unique_lock lock(mutex_);
      writing_ = false;
      written_.notify_all();
      queued_.wait_until(lock, next_tick, [this] { return !queue_.empty(); });
      lines.swap(queue_);
      writing_ = true;
    }
    write_lines(lines);
    if (Clock::now() >= next_tick) {
      if (every_second_) every_second_();
      next_tick = Clock::now() + 1s;
    }
  }
}

void Sink::write_lines(std::string_view lines) {
  // A full disk can leave half a line, which must not swallow the next one.
  if (!lines.empty() && mid_line_) write_some("\n");
  while (!lines.empty()) {
    const size_t written = write_some(next_piece(lines));
    if (written == 0) break;
    lines.remove_prefix(written);
  }
  lost_lines_ += static_cast<uint64_t>(std::count(lines.begin(), lines.end(), '\n'));
}

size_t Sink::write_some(std::string_view bytes) {
  for (;;) {
    std::unique_lock lock(mutex_);
    const std::shared_ptr<const Descriptor> file = file_;
    lock.unlock();

    pollfd target{file ? file->get() : standard_stream_, POLLOUT, 0};
    const ssize_t result = ::write(target.fd, bytes.data(), bytes.size());
    if (result > 0) {
      const auto written = static_cast<size_t>(result);
      mid_line_ = bytes[written - 1] != '\n';
      return written;
    }
    if (result == 0 || (errno != EAGAIN && errno != EINTR)) return 0;
    ::poll(&target, 1, 1000);
  }
}

}  // namespace kubefront::log
