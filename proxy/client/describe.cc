#include "proxy/client/describe.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace kubefront::client {

std::string one_line(std::string_view text) {
  constexpr size_t kLongest = 400;
  std::string line(text.substr(0, kLongest));
  for (char& c : line) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f') c = ' ';
  }
  line.erase(line.find_last_not_of(' ') + 1);
  return text.size() > kLongest ? line + "..." : line;
}

std::string describe_failure(const Reply& reply) {
  if (!reply.answered()) return reply.problem;
  const auto status = nlohmann::json::parse(reply.body, nullptr, false);
  const bool has_message = status.contains("message") && status["message"].is_string();
  const std::string message = has_message ? status["message"].get<std::string>() : reply.body;
  if (message.empty()) return fmt::format("HTTP {}", reply.status);
  return fmt::format("HTTP {}: {}", reply.status, one_line(message));
}

}  // namespace kubefront::client
