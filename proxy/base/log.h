#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "proxy/base/descriptor.h"

// Logging that never blocks its caller: lines queue for a writer thread, and are counted when lost.
namespace kubefront::log {

enum class Level { kDebug, kInfo, kWarning, kError };
enum class Format { kText, kJson };

struct Options {
  Level level = Level::kInfo;
  Format format = Format::kText;
  std::string access;  // empty for none, "stderr", "stdout" or a file

  bool operator==(const Options&) const = default;
};

struct Field {
  std::string_view key;
  std::string_view value;  // any bytes: they are escaped
};
using Fields = std::initializer_list<Field>;

// The file that `options` names, if any. Throws std::system_error.
Descriptor open_access_log(const Options& options);
void configure(const Options& options, Descriptor access_log = {});

// `message` is a constant; what varies goes in `fields`. Each message has a rate limit of its own
// for each value of the field `backend`.
void debug(std::string_view message, Fields fields = {});
void info(std::string_view message, Fields fields = {});
void warning(std::string_view message, Fields fields = {});
void error(std::string_view message, Fields fields = {});

// A change that an operator has made. No level and no rate limit holds it back.
void change(std::string_view message, Fields fields);

// One line of the access log, which has no rate limit.
void access(Fields fields);

uint64_t lost_lines();

// Waits briefly for queued lines to be written. Call before exit.
void flush();

}  // namespace kubefront::log
