#pragma once

#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "proxy/base/clock.h"

// What two processes send each other: JSON objects, one on each line. A reader ignores the members
// and the types of message that it does not know, so releases can differ.
namespace kubefront::peers {

using Json = nlohmann::ordered_json;

// Above the largest state that can be saved.
inline constexpr size_t kMaxMessageBytes = size_t{80} << 20;

int64_t unix_milliseconds();

// Adds both of our clocks, from which the reader learns how its own differs.
std::string to_line(Json message, TimePoint now, int64_t unix_ms);

class MessageReader {
 public:
  // `shift` turns the sender's Unix time into ours, in milliseconds. False stops the reading.
  using Receive = std::function<bool(const Json& message, int64_t shift)>;

  // Throws std::exception if the bytes break the format.
  void feed(std::string_view bytes, TimePoint now, int64_t unix_ms, const Receive& receive);

 private:
  int64_t delay_of(int64_t sent_at, TimePoint now);

  std::string partial_;
  // The least by which our steady clock has been ahead of a message's, in milliseconds.
  std::optional<double> least_lead_;
  TimePoint lead_as_of_;
};

// A time in milliseconds, small enough to compute with. Throws std::exception.
int64_t time_from(const Json& number);

}  // namespace kubefront::peers
