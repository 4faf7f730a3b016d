#include "proxy/base/log.h"

#include <fcntl.h>

#include <cerrno>
#include <optional>
#include <system_error>

#include "proxy/base/log_format.h"
#include "proxy/base/log_limiter.h"
#include "proxy/base/log_sink.h"

namespace kubefront::log {
namespace {

using Clock = std::chrono::steady_clock;
constexpr std::chrono::seconds kFlushPatience{1};
constexpr std::chrono::seconds kLossNoticeInterval{10};

std::string limiter_key(std::string_view message, Fields fields) {
  std::string key(message);
  for (const Field& field : fields) {
    if (field.key == "backend") key.append(1, '\0').append(field.value);
  }
  return key;
}

class Logger {
 public:
  void configure(const Options& options, Descriptor file) {
    const bool enabled = !options.access.empty();
    const bool own_sink = enabled && options.access != "stderr";
    const std::lock_guard lock(mutex_);
    if (own_sink) {
      if (!access_sink_) access_sink_.emplace(STDOUT_FILENO, nullptr);
      access_sink_->redirect(std::move(file));
      access_target_ = &*access_sink_;
    } else {
      access_target_ = enabled ? &stderr_sink_ : nullptr;
    }
    level_ = options.level;
    format_ = options.format;
  }

  void write(Level level, std::string_view message, Fields fields) {
    if (level < level_) return;
    Line line = make_line(level, message, fields);
    std::string key = limiter_key(message, fields);
    const std::lock_guard lock(mutex_);
    if (const auto text = limiter_.admit(std::move(key), std::move(line), Clock::now())) {
      stderr_sink_.push(*text);
    }
  }

  void write_change(std::string_view message, Fields fields) {
    stderr_sink_.push(make_line(Level::kInfo, message, fields).finish());
  }

  void write_access(Fields fields) {
    Sink* const sink = access_target_;
    if (sink == nullptr) return;
    // On a shared sink, requests leave room for the lines about state.
    const size_t capacity = sink == &stderr_sink_ ? Sink::kCapacity / 2 : Sink::kCapacity;
    sink->push(make_line(Level::kInfo, "request", fields).finish(), capacity);
  }

  uint64_t lost_lines() {
    const std::lock_guard lock(mutex_);
    return stderr_sink_.lost_lines() + (access_sink_ ? access_sink_->lost_lines() : 0);
  }

  void flush() {
    release_held_lines(Clock::time_point::max());
    const auto deadline = Clock::now() + kFlushPatience;
    stderr_sink_.wait_until_written(deadline);
    if (Sink* const sink = access_target_) sink->wait_until_written(deadline);
  }

 private:
  Line make_line(Level level, std::string_view message, Fields fields) const {
    Line line(format_, std::chrono::system_clock::now(), level, message);
    line.add(fields);
    return line;
  }

  void release_held_lines(Clock::time_point now) {
    const std::lock_guard lock(mutex_);
    for (const std::string& text : limiter_.release(now)) stderr_sink_.push(text);
  }

  void housekeep() {
    const auto now = Clock::now();
    release_held_lines(now);
    const uint64_t lost = lost_lines();
    if (lost == announced_losses_ || now < next_loss_notice_) return;
    write(Level::kWarning, "log lines were lost: the reader is too slow or the disk is full",
          {{"total", std::to_string(lost)}});
    announced_losses_ = lost;
    next_loss_notice_ = now + kLossNoticeInterval;
  }

  std::atomic<Level> level_ = Level::kInfo;
  std::atomic<Format> format_ = Format::kText;
  std::atomic<Sink*> access_target_ = nullptr;
  uint64_t announced_losses_ = 0;  // these two are the writer thread's
  Clock::time_point next_loss_notice_;

  std::mutex mutex_;
  Limiter limiter_;
  std::optional<Sink> access_sink_;
  // Last, because its thread uses the members above.
  Sink stderr_sink_{STDERR_FILENO, [this] { housekeep(); }};
};

Logger& logger() {
  // Never destroyed: its threads run until the process is gone.
  static Logger& instance = *new Logger;
  return instance;
}

}  // namespace

Descriptor open_access_log(const Options& options) {
  const std::string& path = options.access;
  if (path.empty() || path == "stderr" || path == "stdout") return {};
  // O_NONBLOCK: opening a FIFO that nobody reads must fail, not hang.
  constexpr int kFlags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  Descriptor file(::open(path.c_str(), kFlags, 0640));
  if (!file) {
    throw std::system_error(errno, std::generic_category(), "cannot open the access log " + path);
  }
  return file;
}

void configure(const Options& options, Descriptor access_log) {
  logger().configure(options, std::move(access_log));
}

void debug(std::string_view message, Fields fields) {
  logger().write(Level::kDebug, message, fields);
}

void info(std::string_view message, Fields fields) {
  logger().write(Level::kInfo, message, fields);
}

void warning(std::string_view message, Fields fields) {
  logger().write(Level::kWarning, message, fields);
}

void error(std::string_view message, Fields fields) {
  logger().write(Level::kError, message, fields);
}

void change(std::string_view message, Fields fields) {
  logger().write_change(message, fields);
}

void access(Fields fields) {
  logger().write_access(fields);
}

uint64_t lost_lines() {
  return logger().lost_lines();
}

void flush() {
  logger().flush();
}

}  // namespace kubefront::log
