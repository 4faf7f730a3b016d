#pragma once

#include <termios.h>

#include <chrono>
#include <csignal>
#include <string>
#include <vector>

#include "proxy/base/descriptor.h"

namespace kubefront::cli {

// Takes the whole terminal over, and gives it back as it was.
class Terminal {
 public:
  struct Line {
    std::string text;  // printable; the terminal cuts it at its edge
    bool highlighted = false;
  };

  // Keys that are no letter.
  static constexpr char kNone = 0;
  static constexpr char kQuit = 3;  // Ctrl-C, a signal to end, or the terminal has gone
  static constexpr char kUp = 16;
  static constexpr char kDown = 14;

  static bool is_present();
  // Throws Error.
  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  static size_t height();
  static void draw(const std::vector<Line>& lines);
  // kNone after `timeout`, or when the window has changed its size.
  char read_key(std::chrono::milliseconds timeout);

 private:
  termios saved_{};
  sigset_t saved_signals_{};
  Descriptor signals_;
  std::string typed_;
};

}  // namespace kubefront::cli
