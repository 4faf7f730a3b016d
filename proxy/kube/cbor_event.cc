#include <climits>

#include "proxy/kube/cbor_scanner.h"
#include "proxy/kube/watch_event.h"

namespace kubefront::kube {
namespace {

// One item, without its tags. What is absent or of another type reads as empty.
class CborItem {
 public:
  explicit CborItem(std::string_view bytes = {}) : rest_(bytes) {
    while (read_head() && major_ == CborScanner::kTag) {
    }
  }

  // Kubernetes writes most strings as bytes.
  std::string_view text() const {
    const bool is_string = major_ == CborScanner::kBytes || major_ == CborScanner::kText;
    return is_string ? rest_.substr(0, argument_) : std::string_view();
  }
  uint64_t number() const { return major_ == CborScanner::kUnsigned ? argument_ : 0; }

  CborItem operator[](std::string_view key) const {
    std::string_view rest = rest_;
    for (uint64_t i = 0; major_ == CborScanner::kMap && i < argument_ && !rest.empty(); ++i) {
      const bool is_wanted = CborItem(rest).text() == key;
      rest.remove_prefix(CborScanner().scan(rest));
      if (is_wanted) return CborItem(rest);
      rest.remove_prefix(CborScanner().scan(rest));
    }
    return CborItem();
  }

 private:
  bool read_head() {
    major_ = CborScanner::kSimple;
    if (rest_.empty()) return false;
    const auto first = static_cast<uint8_t>(rest_.front());
    const uint8_t size = first & 31;
    const size_t length = size < 24 ? 0 : size_t{1} << (size - 24);
    if (length > 8 || length >= rest_.size()) return false;
    major_ = static_cast<CborScanner::Major>(first >> 5);
    argument_ = length == 0 ? size : 0;
    for (const char byte : rest_.substr(1, length))
      argument_ = argument_ << 8 | static_cast<uint8_t>(byte);
    rest_.remove_prefix(1 + length);
    return true;
  }

  std::string_view rest_;  // after the head
  uint64_t argument_ = 0;
  CborScanner::Major major_ = CborScanner::kSimple;
};

}  // namespace

WatchEvent read_cbor_event(std::string_view frame) {
  const CborItem root(frame);
  const CborItem object = root["object"];
  WatchEvent event{.type = event_type(root["type"].text()), .bytes = frame};
  if (event.type == EventType::kError) {
    const uint64_t code = object["code"].number();
    event.error_code = code <= INT_MAX ? static_cast<int>(code) : 0;
  } else if (event.type != EventType::kUnreadable) {
    const CborItem metadata = object["metadata"];
    event.version = metadata["resourceVersion"].text();
    event.ends_initial_events = event.type == EventType::kBookmark &&
                                metadata["annotations"][kInitialEventsEnd].text() == "true";
  }
  return event;
}

}  // namespace kubefront::kube
