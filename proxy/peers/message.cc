#include "proxy/peers/message.h"

#include <cmath>

#include <utility>
#include "files/error.h"

namespace kubefront::peers {
namespace {

using std::chrono::duration_cast;
using std::chrono::milliseconds;

int64_t in_milliseconds(TimePoint time) {
  return duration_cast<milliseconds>(time.time_since_epoch()).count();
}

// Copying a JSON value takes stack for each level.
void require_shallow(std::string_view text) {
  constexpr int kMaxDepth = 16;
  int depth = 0;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kMaxDepth) throw Error("a message nests too deeply");
  }
}

}  // namespace

int64_t unix_milliseconds() {
  return duration_cast<milliseconds>(std::chrono::system_clock::now().time_since_epoch()).count();
}

int64_t time_from(const Json& number) {
  constexpr double kLargest = 1e15;
  const double time = number.get<double>();
  if (std::abs(time) > kLargest) throw Error("a time is out of range");
  return static_cast<int64_t>(time);
}

std::string to_line(Json message, TimePoint now, int64_t unix_ms) {
  message["steady"] = in_milliseconds(now);
  message["clock"] = unix_ms;
  return message.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

void MessageReader::feed(std::string_view bytes, TimePoint now, int64_t unix_ms,
                         const Receive& receive) {
  while (!bytes.empty()) {
    const size_t end = bytes.find('\n');
    partial_.append(bytes.substr(0, end));
    if (partial_.size() > kMaxMessageBytes) throw Error("a message is too large");
    if (end == std::string_view::npos) return;
    bytes.remove_prefix(end + 1);
    require_shallow(partial_);
    const Json message = Json::parse(std::exchange(partial_, {}));
    const int64_t sent_by_our_clock = unix_ms - delay_of(time_from(message.at("steady")), now);
    if (!receive(message, sent_by_our_clock - time_from(message.at("clock")))) return;
  }
}

// A message can lie in a buffer for seconds, and must not then pass for a later one. The quickest
// so far is taken to have had no delay.
int64_t MessageReader::delay_of(int64_t sent_at, TimePoint now) {
  constexpr double kMostDrift = 0.001;
  const auto lead = static_cast<double>(in_milliseconds(now) - sent_at);
  const auto passed = static_cast<double>(in_milliseconds(now) - in_milliseconds(lead_as_of_));
  least_lead_ = least_lead_ ? std::min(lead, *least_lead_ + passed * kMostDrift) : lead;
  lead_as_of_ = now;
  return std::llround(lead - *least_lead_);
}

}  // namespace kubefront::peers
