#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "proxy/base/descriptor.h"

namespace kubefront::log {

// A bounded queue of lines and the thread that writes them. That thread may be stuck in write(2)
// for good, so it is never joined, and a Sink must live until the process exits.
class Sink {
 public:
  static constexpr size_t kCapacity = size_t{1} << 20;

  // `every_second` runs on the writer thread, and may push.
  Sink(int standard_stream, std::function<void()> every_second);

  // Writes to `file` from now on; with none, to the standard stream again.
  void redirect(Descriptor file);
  // Drops the line if the queue would pass `capacity`.
  void push(std::string_view line, size_t capacity = kCapacity);
  void wait_until_written(std::chrono::steady_clock::time_point deadline);
  uint64_t lost_lines() const { return lost_lines_; }

 private:
  [[noreturn]] void run();
  void write_lines(std::string_view lines);
  // Returns how many bytes were written, which is none after an error.
  size_t write_some(std::string_view bytes);

  const int standard_stream_;
  const std::function<void()> every_second_;
  std::atomic<uint64_t> lost_lines_ = 0;
  bool mid_line_ = false;  // the writer thread's

  std::mutex mutex_;
  std::condition_variable queued_;
  std::condition_variable written_;
  std::shared_ptr<const Descriptor> file_;
  std::string queue_;
  bool writing_ = false;
};

}  // namespace kubefront::log
