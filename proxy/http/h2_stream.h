#pragma once

#include <nghttp2/nghttp2.h>

#include <memory>
#include <string>

#include "proxy/base/owner_set.h"
#include "proxy/http/h2_response_checker.h"
#include "proxy/http/stream.h"

namespace kubefront::http {

class H2Session;

// A stream of an H2Session, which owns it until nghttp2 closes it.
class H2Stream final : public Stream, public net::Disposable, public SetMember {
 public:
  H2Stream(H2Session& session, int32_t id, MemoryAccount& memory)
      : session_(&session), outgoing_(&memory), head_charge_(memory), id_(id) {}
  ~H2Stream() override;

  void send_head(const Head& head, const Head* more, bool end) override;
  void send_data(std::string_view bytes) override;
  void send_data(ByteQueue& bytes) override;
  void send_end() override;
  void reset() override;
  void set_handler(StreamHandler& handler) override { handler_ = &handler; }
  size_t queued() const override { return outgoing_.size(); }
  void grant(size_t bytes) override;
  void mark_finite() override { finite_ = true; }
  bool peer_is_leaving() const override;

  void adopt_handler(std::unique_ptr<StreamHandler> handler);
  // Null once the handler is to hear no more.
  StreamHandler* handler() const { return handler_; }
  StreamHandler* release_handler() { return std::exchange(handler_, nullptr); }

  void send_continue();
  void reset(uint32_t error_code);
  // The literals that belong to the HEADERS frame that nghttp2 is about to give us.
  std::string take_literals();
  void write_data_frame(std::string_view header, size_t length, net::Transport& transport);
  // For a session that nghttp2 has given up on: its whole response, which must fit two frames.
  void write_response(int status, net::Transport& transport);
  // Call a few times a second. How long a response that has an end has stood still, unread.
  Duration unread_for(TimePoint now);
  // nghttp2 has closed it; every later call does nothing.
  void detach();

  int32_t id() const { return id_; }
  bool head_left() const { return head_left_; }
  bool was_reset_by_us() const { return reset_; }

  TimePoint waiting_since;     // on a server: for the response, and then for the client to read it
  H2ResponseChecker response;  // on a client
  bool head_received = false;
  bool malformed = false;

 private:
  static ssize_t measure_data(nghttp2_session* session, int32_t id, uint8_t* buffer, size_t room,
                              uint32_t* flags, nghttp2_data_source* source, void* user);
  bool can_send() const { return session_ != nullptr && !reset_; }
  void resume();
  void grow_window();

  H2Session* session_;
  StreamHandler* handler_ = nullptr;
  std::unique_ptr<StreamHandler> owned_handler_;
  ByteQueue outgoing_;
  std::string literals_;
  MemoryCharge head_charge_;
  int32_t id_;
  uint32_t window_ = NGHTTP2_INITIAL_WINDOW_SIZE;
  uint32_t granted_ = 0;  // since the window last grew
  bool moved_ = true;     // since unread_for() last looked
  bool continue_queued_ = false;
  bool head_left_ = false;
  bool ended_ = false;
  bool deferred_ = false;
  bool reset_ = false;
  bool finite_ = false;
  bool peer_was_leaving_ = false;
};

}  // namespace kubefront::http
