#pragma once

#include <functional>
#include <map>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "bench/tools/payloads.h"
#include "bench/tools/program.h"

// The part of an apiserver that the benchmark asks for, apart from any HTTP version.
namespace kubefront::bench {

struct Request {
  // `name` is in lower case.
  void add_header(std::string_view name, std::string_view value);

  std::string target;
  std::string remote_user;
  std::string account;          // the end of its token
  bool has_credential = false;  // a token, or a certificate on the connection
  bool wants_protobuf = false;
  size_t body_bytes = 0;
};

class Reply {
 public:
  using Headers = std::vector<std::pair<std::string_view, std::string_view>>;

  Reply(std::string_view status, std::string_view type, std::string_view body);
  virtual ~Reply() = default;

  std::string_view status() const { return status_; }
  // Valid until the next call on any reply.
  Headers headers() const;
  // Go states the length of small bodies only.
  bool has_length() const { return !endless() && length_ <= 2048; }
  // Empty when nothing is there yet.
  virtual std::string_view take(size_t most);
  bool finished() const { return rest_.empty() && !endless(); }

 protected:
  virtual bool endless() const { return false; }
  bool drained() const { return rest_.empty(); }
  void refill(std::string_view bytes) { rest_ = bytes; }

 private:
  std::string_view status_;
  std::string_view type_;
  std::string_view rest_;
  size_t length_;
};

class Api {
 public:
  explicit Api(bool bookmarks);

  // `wake` is called when a watch has more to take.
  std::unique_ptr<Reply> respond(const Request& request, std::function<void()> wake);
  void count_bytes(size_t bytes) { bytes_ += bytes; }
  // Sends one change to every watch, in random order and evenly over `spread`.
  void publish(Seconds spread);
  // Sends that many events at a steady rate, and begins a new change whenever all have the last.
  void trickle(size_t events);
  std::string stats() const;

 private:
  class Watch;

  std::unique_ptr<Reply> watch(const Request& request, std::function<void()> wake);
  void begin_change();
  void deliver(size_t events, Seconds spread);
  void deliver_changes();
  void deliver_bookmarks();

  uint64_t revision_ = payloads::kFirstRevision;
  uint64_t requests_ = 0;
  uint64_t bytes_ = 0;
  uint64_t reviews_ = 0;
  uint64_t next_watch_ = 0;
  std::map<uint64_t, Watch*> watches_;

  std::vector<uint64_t> audience_;  // of the change that is being published
  size_t reached_ = 0;
  size_t ordered_ = 0;  // events
  size_t delivered_ = 0;
  Clock::time_point ordered_at_;
  Seconds spread_{};
  std::mt19937 random_{std::random_device{}()};
  Event change_timer_;

  uint64_t last_bookmarked_ = 0;
  double bookmarks_due_ = 0;
  Event bookmark_timer_;
};

}  // namespace kubefront::bench
