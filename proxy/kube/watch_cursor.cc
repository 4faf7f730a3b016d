#include "proxy/kube/watch_cursor.h"

#include <algorithm>
#include <charconv>

#include "proxy/kube/media_type.h"
#include "proxy/kube/url.h"
#include "proxy/kube/watch_event.h"

namespace kubefront::kube {
namespace {

constexpr std::string_view kVersion = "resourceVersion";
constexpr std::string_view kVersionMatch = "resourceVersionMatch";
constexpr std::string_view kSendInitialEvents = "sendInitialEvents";
constexpr std::string_view kBookmarks = "allowWatchBookmarks";
constexpr std::string_view kTimeout = "timeoutSeconds";

constexpr size_t kMaxVersionBytes = 128;

// The apiserver reads any run of zeros as it reads no version: "start with the present state".
bool names_a_version(std::string_view version) {
  return version.find_first_not_of('0') != std::string_view::npos;
}

// Versions are opaque, but etcd's are numbers.
bool is_surely_older(std::string_view version, std::string_view than) {
  const auto is_number = [](std::string_view text) {
    return !text.starts_with('0') && text.find_first_not_of("0123456789") == std::string_view::npos;
  };
  return is_number(version) && is_number(than) &&
         std::pair(version.size(), version) < std::pair(than.size(), than);
}

// Zero for no timeout; none for one that the apiserver refuses or that we cannot count down.
std::optional<int32_t> read_timeout(std::string_view query) {
  const std::optional<Unescaped> value = query_value(query, kTimeout);
  if (!value) return 0;
  const std::string_view text = value->text();
  int32_t seconds = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), seconds);
  if (error != std::errc() || end != text.end() || seconds < 0) return std::nullopt;
  return seconds;
}

bool accepts_only_readable(std::string_view accept) {
  while (!accept.empty()) {
    const MediaType type(take_until(accept, ','));
    if (!type.is_json() && !type.is_protobuf() && !type.is_cbor() && !type.is("*/*") &&
        !type.is("application/*")) {
      return false;
    }
  }
  return true;
}

// `form` is a value of the parameter `as`; empty for the objects themselves.
bool accepts_as(std::string_view accept, std::string_view form) {
  while (!accept.empty()) {
    if (MediaType(take_until(accept, ',')).parameter("as") == form) return true;
  }
  return false;
}

void append_pair(std::string& target, std::string_view pair) {
  target += target.find('?') == std::string::npos ? '?' : '&';
  target += pair;
}

void append_value(std::string& target, std::string_view key, std::string_view value) {
  append_pair(target, key);
  target.append("=").append(query_escape(value));
}

template <class Predicate>
std::string without_pairs(std::string_view original, const Predicate& is_dropped) {
  std::string target(take_until(original, '?'));
  while (!original.empty()) {
    const std::string_view pair = take_until(original, '&');
    if (!pair.empty() && !is_dropped(pair)) append_pair(target, pair);
  }
  return target;
}

}  // namespace

uint64_t version_number(std::string_view version) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(version.begin(), version.end(), number);
  return error == std::errc() && end == version.end() ? number : 0;
}

std::string catch_up_target(std::string_view watch, uint64_t version) {
  std::string target = without_pairs(watch, [](std::string_view pair) {
    return has_key(pair, kVersion) || has_key(pair, kVersionMatch) ||
           has_key(pair, kSendInitialEvents) || has_key(pair, kBookmarks);
  });
  if (version != 0) append_value(target, kVersion, std::to_string(version));
  append_value(target, kSendInitialEvents, "true");
  append_value(target, kVersionMatch, "NotOlderThan");
  append_value(target, kBookmarks, "true");
  return target;
}

WatchCursor::WatchCursor(std::string_view target, std::string_view accept) {
  take_until(target, '?');
  const std::string_view query = target;
  readable_ = accepts_only_readable(accept);
  wants_table_ = accepts_as(accept, "Table");
  client_wants_bookmarks_ = query_flag(query, kBookmarks).value_or(false);

  const std::optional<int32_t> timeout = read_timeout(query);
  const std::optional<Unescaped> version_value = query_value(query, kVersion);
  const std::string_view version = version_value ? version_value->text() : "";
  const std::optional<bool> initial_events = query_flag(query, kSendInitialEvents);
  // Servers built with Go before 1.17 split a query at semicolons too.
  if (!timeout || version.size() > kMaxVersionBytes || query.find(';') != std::string_view::npos) {
    phase_ = Phase::kNever;
    return;
  }
  timeout_seconds_ = *timeout;
  if (initial_events.value_or(false)) {
    // Without bookmarks the initial events have no marked end.
    phase_ = client_wants_bookmarks_ ? Phase::kWatchList : Phase::kSnapshot;
  } else if (names_a_version(version)) {
    version_ = version;
  } else if (initial_events.has_value()) {
    repeatable_ = false;  // it starts "now", and asking again would skip what happened meanwhile
  } else {
    phase_ = Phase::kSnapshot;
    // An apiserver with WatchList then marks the end of the opening events at once, and any other
    // with its next bookmark. 1.32 has no WatchList of tables, and refuses if nothing else will do.
    asks_for_snapshot_end_ =
        readable_ && !client_wants_bookmarks_ && (!wants_table_ || accepts_as(accept, ""));
  }
  gets_bookmarks_ = client_wants_bookmarks_ || follows_bookmarks() || asks_for_snapshot_end_;
}

void WatchCursor::advance(const WatchEvent& event) {
  if (event.type == EventType::kError) phase_ = Phase::kNever;
  if (event.type == EventType::kUnreadable) return lose_position();
  readable_ = true;
  if ((phase_ == Phase::kSnapshot && event.type != EventType::kAdded) ||
      (phase_ == Phase::kWatchList && event.ends_initial_events)) {
    phase_ = Phase::kLive;
  }
  if (phase_ != Phase::kLive || !names_a_version(event.version) ||
      event.version.size() > kMaxVersionBytes) {
    return lose_position();
  }
  untouched_ = false;
  // Following a lagging server's bookmark backwards would repeat events.
  if (event.type == EventType::kBookmark && is_surely_older(event.version, version_)) return;
  version_ = event.version;
}

void WatchCursor::lose_position() {
  untouched_ = false;
  version_.clear();
}

void WatchCursor::skip_to(uint64_t position) {
  if (position <= this->position()) return;
  untouched_ = false;
  version_ = std::to_string(position);
}

bool WatchCursor::can_resume() const {
  return phase_ != Phase::kNever && (!version_.empty() || (untouched_ && repeatable_));
}

bool WatchCursor::follows_bookmarks() const {
  return !version_.empty() && readable_;
}

bool WatchCursor::stop_asking_for_snapshot_end(const WatchEvent& first) {
  if (first.type != EventType::kError && (!wants_table_ || holds_table(first.bytes))) return false;
  const bool asked = asks_for_snapshot_end_ && untouched_;
  asks_for_snapshot_end_ = false;
  gets_bookmarks_ = gets_bookmarks_ && !asked;
  return asked;
}

bool WatchCursor::client_wants_bookmarks() const {
  return client_wants_bookmarks_;
}

bool WatchCursor::wants_table() const {
  return wants_table_;
}

std::optional<int64_t> WatchCursor::timeout_seconds() const {
  if (timeout_seconds_ == 0) return std::nullopt;
  return timeout_seconds_;
}

std::string WatchCursor::target_for(std::string_view original,
                                    std::optional<int64_t> timeout_seconds) const {
  const bool set_version = !untouched_ && !version_.empty();
  const bool set_bookmarks =
      (follows_bookmarks() || asks_for_snapshot_end_) && !client_wants_bookmarks_;
  const bool set_timeout = timeout_seconds && *timeout_seconds != timeout_seconds_;
  if (phase_ == Phase::kNever || !(set_version || set_bookmarks || set_timeout)) {
    return std::string(original);
  }
  const auto is_replaced = [&](std::string_view pair) {
    // The apiserver refuses either of the last two without the other.
    return (set_version && (has_key(pair, kVersion) || has_key(pair, kVersionMatch) ||
                            has_key(pair, kSendInitialEvents))) ||
           (set_bookmarks && has_key(pair, kBookmarks)) || (set_timeout && has_key(pair, kTimeout));
  };

  std::string target = without_pairs(original, is_replaced);
  if (set_version) append_value(target, kVersion, version_);
  if (set_bookmarks) append_value(target, kBookmarks, "true");
  // Zero would mean the apiserver's default of half an hour or more.
  if (set_timeout) {
    append_value(target, kTimeout, std::to_string(std::max<int64_t>(*timeout_seconds, 1)));
  }
  return target;
}

}  // namespace kubefront::kube
