#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proxy/kube/cbor_scanner.h"

namespace kubefront::kube {

enum class WatchEncoding : uint8_t { kJson, kProtobuf, kCbor };
std::optional<WatchEncoding> watch_encoding(std::string_view content_type);

// kUnreadable: the frame is whole, but is not an event that we understand.
enum class EventType : uint8_t { kAdded, kModified, kDeleted, kBookmark, kError, kUnreadable };

struct WatchEvent {
  EventType type = EventType::kUnreadable;
  std::string_view bytes;    // the whole frame, with its newline or length
  std::string_view version;  // empty if it has none
  bool ends_initial_events = false;
  int error_code = 0;
};

// Cuts a watch body into events. Holds memory only while an event is incomplete.
class WatchFramer {
 public:
  // Views die with the call. A sink must not destroy the framer.
  class Sink {
   public:
    // Returning false drops the rest of the input.
    virtual bool on_event(const WatchEvent& event) = 0;
    // A piece of an event that is larger than the cap, and so passes unread.
    virtual bool on_oversized(std::string_view piece, bool last) = 0;

   protected:
    ~Sink() = default;
  };

  WatchFramer(WatchEncoding encoding, size_t max_event_bytes);

  // False if the sink has stopped it.
  bool feed(std::string_view bytes, Sink& sink);
  // The start of an incomplete event, which the sink has not seen.
  std::string_view held() const { return held_; }
  // Frees what is held by passing it on, and treats the rest of that event as oversized.
  void spill(Sink& sink);
  // Starts over, for a new stream. A sink may call it, and must then return false.
  void reset();

 private:
  // How many of `bytes` belong to the current event, and whether they finish it.
  struct Cut {
    size_t length;
    bool last;
  };
  Cut cut(std::string_view bytes);
  static Cut cut_line(std::string_view bytes);
  Cut cut_counted(std::string_view bytes);
  bool pass(std::string_view piece, bool last, Sink& sink);

  std::string held_;
  CborScanner cbor_;
  uint32_t max_event_bytes_;
  uint32_t remaining_ = 0;    // protobuf: the length as far as it is read, then what is left of it
  uint8_t length_bytes_ = 0;  // protobuf: how many of the four are read
  WatchEncoding encoding_;
  bool oversized_ = false;
};

}  // namespace kubefront::kube
