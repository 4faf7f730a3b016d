#include <charconv>
#include <cstring>

#include "proxy/kube/watch_event.h"

// Why no library: a ConfigMap event takes about 125 ns here. At 1 KB nlohmann-json takes 12,000,
// and simdjson On-Demand 300, since it first indexes the whole event, which it wants in a padded
// buffer. Custom resources sort their keys, which puts the version late: there simdjson is as fast
// as this, at about 400 ns.
namespace kubefront::kube {
namespace {

// A position in JSON text, from which to step to a member without looking past it. A step that
// fails gives the end of the text, from which every step fails. It checks only what it needs to
// keep its place.
class JsonValue {
 public:
  JsonValue(const char* at, const char* end) : at_(at), end_(end) {}

  bool is_object() const { return is('{'); }

  JsonValue member(std::string_view name) const {
    JsonValue next = *this;
    for (char lead = '{'; next.take(lead) && next.is('"'); lead = ',') {
      const std::string_view key = next.take_string();
      if (!next.take(':')) break;
      if (key == name) return next;
      next.skip_value();
    }
    return {end_, end_};
  }

  JsonValue first_item() const {
    JsonValue next = *this;
    return next.take('[') ? next : JsonValue(end_, end_);
  }

  // Empty for other values, and for a string with escapes, which nothing that we look for has.
  std::string_view plain_string() const {
    if (!is('"')) return {};
    const std::string_view text = JsonValue(*this).take_string();
    return text.find('\\') == std::string_view::npos ? text : std::string_view();
  }

  int integer() const {
    int number = 0;
    std::from_chars(at_, end_, number);
    return number;
  }

 private:
  bool is(char c) const { return at_ != end_ && *at_ == c; }

  void skip_space() {
    while (at_ != end_ && static_cast<unsigned char>(*at_) <= ' ') ++at_;
  }

  bool take(char punctuation) {
    skip_space();
    if (!is(punctuation)) return false;
    ++at_;
    skip_space();
    return true;
  }

  // From an opening quote; returns the content as written.
  std::string_view take_string() {
    const char* const start = ++at_;
    while (const auto* quote = static_cast<const char*>(std::memchr(at_, '"', end_ - at_))) {
      at_ = quote + 1;
      // The opening quote stops this walk back.
      const char* escapes = quote;
      while (escapes[-1] == '\\') --escapes;
      if ((quote - escapes) % 2 == 0) return {start, static_cast<size_t>(quote - start)};
    }
    at_ = end_;
    return {};
  }

  // To the comma or bracket that follows this value.
  void skip_value() {
    for (size_t depth = 0; at_ != end_;) {
      const char c = *at_;
      if (c == '"') {
        take_string();
        continue;
      }
      const bool closes = c == '}' || c == ']';
      if (depth == 0 && (closes || c == ',')) return;
      if (closes) --depth;
      if (c == '{' || c == '[') ++depth;
      ++at_;
    }
  }

  const char* at_;
  const char* end_;
};

// A custom resource may be called Table too.
bool is_table(JsonValue object) {
  return object.member("kind").plain_string() == "Table" &&
         object.member("apiVersion").plain_string().starts_with("meta.k8s.io/");
}

bool ends_initial_events(JsonValue object) {
  // A Table has no annotations of its own; the bookmark is its one row.
  if (is_table(object)) {
    const JsonValue row = object.member("rows").first_item().member("object");
    if (row.is_object()) object = row;
  }
  const JsonValue annotations = object.member("metadata").member("annotations");
  return annotations.member(kInitialEventsEnd).plain_string() == "true";
}

}  // namespace

WatchEvent read_json_event(std::string_view frame) {
  WatchEvent event{.bytes = frame};
  // Any other line is a part of indented JSON, or was cut short.
  if (!frame.starts_with('{') || !frame.ends_with("}\n")) return event;
  const JsonValue root(frame.data(), frame.data() + frame.size());
  const JsonValue object = root.member("object");
  if (!object.is_object()) return event;

  event.type = event_type(root.member("type").plain_string());
  if (event.type == EventType::kError) {
    event.error_code = object.member("code").integer();
  } else if (event.type != EventType::kUnreadable) {
    event.version = object.member("metadata").member("resourceVersion").plain_string();
    event.ends_initial_events = event.type == EventType::kBookmark && ends_initial_events(object);
  }
  return event;
}

bool holds_table(std::string_view frame) {
  return is_table(JsonValue(frame.data(), frame.data() + frame.size()).member("object"));
}

}  // namespace kubefront::kube
