#pragma once

#include <unistd.h>

#include <atomic>
#include <utility>

namespace kubefront {

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_(fd) {
    if (fd_ >= 0) ++open_count_;
  }
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    if (this != &other) {
      close();
      fd_ = std::exchange(other.fd_, -1);
    }
    return *this;
  }
  ~Descriptor() { close(); }

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }
  void close() {
    if (fd_ < 0) return;
    ::close(std::exchange(fd_, -1));
    --open_count_;
  }

  // In the whole process.
  static size_t open_count() { return open_count_; }

 private:
  static inline std::atomic<size_t> open_count_{0};

  int fd_ = -1;
};

}  // namespace kubefront
