#include "proxy/config/value.h"

#include <fmt/format.h>

#include <algorithm>

#include "files/error.h"
#include "files/strings.h"

namespace kubefront::config {
namespace {

using files::quote;

std::string format_size(size_t bytes) {
  if (bytes != 0 && bytes % kMiB == 0) return fmt::format("{}MiB", bytes / kMiB);
  if (bytes != 0 && bytes % kKiB == 0) return fmt::format("{}KiB", bytes / kKiB);
  return std::to_string(bytes);
}

template <class Number, class Format>
Number within(std::string_view text, Number number, Number min, Number max, Format format) {
  if (number >= min && number <= max) return number;
  throw Error(fmt::format("{} is out of range; it must be from {} to {}", quote(text), format(min),
                          format(max)));
}

}  // namespace

size_t Value::count(size_t min, size_t max) const {
  return within<uint64_t>(text, files::parse_count(text), min, max,
                          [](uint64_t number) { return number; });
}

size_t Value::size(size_t min, size_t max) const {
  return within<uint64_t>(text, files::parse_size(text), min, max, format_size);
}

Duration Value::duration(Duration min, Duration max) const {
  return within(text, files::parse_duration(text), min, max, files::format_duration);
}

std::filesystem::path Value::path() const {
  if (text.starts_with('~') || text.starts_with('$')) {
    throw Error(fmt::format("{} is not expanded here; write the full path", quote(text)));
  }
  if (std::any_of(text.begin(), text.end(), [](unsigned char c) { return c < ' '; })) {
    throw Error(fmt::format("{} has a control character", quote(text)));
  }
  // Links stay unresolved, since Kubernetes swaps them, and so `..` cannot be folded away.
  std::filesystem::path clean;
  for (const std::filesystem::path& part : folder / text) {
    if (!part.empty() && part != ".") clean /= part;
  }
  return clean;
}

size_t Value::one_of(const std::vector<std::string_view>& words) const {
  const auto found = std::find(words.begin(), words.end(), files::lower_case(text));
  if (found == words.end()) {
    throw Error(fmt::format("{} is not one of {}", quote(text), fmt::join(words, ", ")));
  }
  return static_cast<size_t>(found - words.begin());
}

bool Value::is_off() const {
  const std::string word = files::lower_case(text);
  return word == "off" || word == "false" || word == "no" || word == "none";
}

files::HostPort Value::remote_address() const {
  if (files::lower_case(text).starts_with("http://")) {
    throw Error(fmt::format("{} is plain HTTP, but the Kubernetes API uses TLS; write HOST:PORT",
                            quote(text)));
  }
  files::HostPort address = files::parse_host_port(text);
  if (address.host == "0.0.0.0" || address.host == "::") {
    throw Error(fmt::format("{} names no host; for this one write 127.0.0.1", quote(text)));
  }
  return address;
}

files::HostPort Value::local_address(const files::HostPort& usual) const {
  const size_t colon = text.rfind(':');
  std::string whole = text;
  if (text.find_first_not_of("0123456789") == std::string::npos) {
    whole = usual.host + ":" + text;
  } else if (colon == 0 || (colon == 1 && text[0] == '*')) {
    whole = "0.0.0.0" + text.substr(colon);
  }
  files::HostPort address = files::parse_host_port(whole, usual.port);
  if (address.host == "localhost") address.host = "127.0.0.1";
  if (!address.is_ip()) {
    throw Error(fmt::format("{} is not an IP address of this host; write one such as {}",
                            quote(address.host), usual.to_string()));
  }
  return address;
}

std::string Value::url_path() const {
  const auto is_visible = [](unsigned char c) { return c > ' ' && c < 0x7F; };
  if (!text.starts_with('/') || !std::all_of(text.begin(), text.end(), is_visible)) {
    throw Error(fmt::format("{} is not a URL path such as /readyz", quote(text)));
  }
  return text;
}

std::string Value::header_name() const {
  std::string name = files::lower_case(text);
  if (name.empty() ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.") != std::string::npos) {
    throw Error(fmt::format("{} is not a header name such as X-Remote-User", quote(text)));
  }
  return name;
}

}  // namespace kubefront::config
