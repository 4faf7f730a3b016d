#include "proxy/http/h2_stream.h"

#include <fmt/format.h>

#include <atomic>

#include "proxy/http/connection.h"
#include "proxy/http/h2_fields.h"
#include "proxy/http/h2_session.h"

namespace kubefront::http {
namespace {

// A window is memory that a stalled reader can pin. So it starts at 64 KiB, grows only for a
// stream that keeps draining, and all growth in the process shares one budget.
constexpr uint32_t kMaxWindow = 1024 * 1024;
constexpr size_t kMaxGrowth = size_t{24} * 1024 * 1024;
std::atomic<int64_t> growth_budget{kMaxGrowth};
std::atomic<int64_t> total_growth{0};

nghttp2_nv name_value(std::string_view name, std::string_view value) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NO_COPY_NAME};
}

}  // namespace

void limit_window_growth(size_t bytes) {
  growth_budget = static_cast<int64_t>(std::min(bytes, kMaxGrowth));
}

H2Stream::~H2Stream() {
  if (window_ > NGHTTP2_INITIAL_WINDOW_SIZE) total_growth -= window_ - NGHTTP2_INITIAL_WINDOW_SIZE;
}

void H2Stream::adopt_handler(std::unique_ptr<StreamHandler> handler) {
  owned_handler_ = std::move(handler);
  if (can_send() && !ended_) handler_ = owned_handler_.get();
}

void H2Stream::send_head(const Head& head, const Head* more, bool end) {
  if (!can_send()) return;
  literals_ = encode_literals(head, more);
  head_charge_.set(literals_.capacity() + sizeof(H2Stream));
  ended_ = end;
  const nghttp2_data_provider body{{.ptr = this}, measure_data};
  if (head.status == 0) {
    if (head.method() == "HEAD") response.expect_no_body();
    const nghttp2_nv method = name_value(":method", head.method());
    id_ = nghttp2_submit_request(session_->handle(), nullptr, &method, 1, end ? nullptr : &body,
                                 this);
  } else {
    const fmt::format_int code(head.status);
    const nghttp2_nv status = name_value(":status", {code.data(), code.size()});
    nghttp2_submit_response(session_->handle(), id_, &status, 1, end ? nullptr : &body);
    if (end) handler_ = nullptr;
  }
  session_->want_write();
}

void H2Stream::send_continue() {
  const nghttp2_nv status = name_value(":status", "100");
  nghttp2_submit_headers(session_->handle(), NGHTTP2_FLAG_NONE, id_, nullptr, &status, 1, nullptr);
  continue_queued_ = true;
}

std::string H2Stream::take_literals() {
  if (std::exchange(continue_queued_, false)) return {};
  head_left_ = moved_ = true;
  head_charge_.set(0);
  return std::move(literals_);
}

void H2Stream::send_data(std::string_view bytes) {
  if (!can_send()) return;
  outgoing_.append(bytes);
  resume();
}

void H2Stream::send_data(ByteQueue& bytes) {
  if (!can_send()) return bytes.clear();
  outgoing_.splice(bytes);
  resume();
}

void H2Stream::send_end() {
  if (!can_send()) return;
  ended_ = true;
  if (owned_handler_) handler_ = nullptr;
  resume();
}

void H2Stream::resume() {
  if (std::exchange(deferred_, false)) nghttp2_session_resume_data(session_->handle(), id_);
  session_->want_write();
}

ssize_t H2Stream::measure_data(nghttp2_session* /*session*/, int32_t /*id*/, uint8_t* /*buffer*/,
                               size_t room, uint32_t* flags, nghttp2_data_source* source,
                               void* /*user*/) {
  auto& self = *static_cast<H2Stream*>(source->ptr);
  if (self.reset_ || (self.outgoing_.empty() && !self.ended_)) {
    self.deferred_ = true;
    return NGHTTP2_ERR_DEFERRED;
  }
  const size_t length = std::min(room, self.outgoing_.size());
  *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (self.ended_ && length == self.outgoing_.size()) *flags |= NGHTTP2_DATA_FLAG_EOF;
  return static_cast<ssize_t>(length);
}

void H2Stream::write_data_frame(std::string_view header, size_t length, net::Transport& transport) {
  moved_ = true;
  transport.write(header);
  while (length > 0) {
    const std::string_view piece = outgoing_.front().substr(0, length);
    transport.write(piece);
    length -= piece.size();
    outgoing_.consume(piece.size());
  }
  if (handler_ != nullptr) handler_->on_drained();
}

void H2Stream::write_response(int status, net::Transport& transport) {
  const auto write_header = [&](size_t length, uint8_t type, uint8_t flags) {
    const FrameHeader header = frame_header(length, type, flags, static_cast<uint32_t>(id_));
    transport.write({header.data(), header.size()});
  };
  // A literal with the name of the static table's entry 8 (RFC 7541, 6.2.2).
  const std::string block = fmt::format("\x08\x03{}{}", status, take_literals());
  write_header(block.size(), NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS);
  transport.write(block);
  write_header(outgoing_.size(), NGHTTP2_DATA, NGHTTP2_FLAG_END_STREAM);
  transport.write(outgoing_);
}

Duration H2Stream::unread_for(TimePoint now) {
  const bool is_unread = ended_ || reset_ || (finite_ && !outgoing_.empty());
  if (!is_unread) return {};
  if (std::exchange(moved_, false)) waiting_since = now;
  return now - waiting_since;
}

void H2Stream::reset() {
  if (can_send()) reset(session_->code_for_reset());
}

void H2Stream::reset(uint32_t error_code) {
  if (!can_send()) return;
  reset_ = true;
  handler_ = nullptr;
  outgoing_.clear();
  nghttp2_submit_rst_stream(session_->handle(), NGHTTP2_FLAG_NONE, id_, error_code);
  session_->want_write();
}

void H2Stream::grant(size_t bytes) {
  if (!can_send()) return;
  nghttp2_session_consume_stream(session_->handle(), id_, bytes);
  if (finite_ && window_ < kMaxWindow) {
    granted_ += static_cast<uint32_t>(bytes);
    if (granted_ >= window_ / 2) grow_window();
  }
  if (nghttp2_session_want_write(session_->handle()) != 0) session_->want_write();
}

void H2Stream::grow_window() {
  granted_ = 0;
  const uint32_t growth = std::min(3 * window_, kMaxWindow - window_);
  if (total_growth.fetch_add(growth) + growth > growth_budget) {
    total_growth -= growth;
    return;
  }
  window_ += growth;
  nghttp2_session_set_local_window_size(session_->handle(), NGHTTP2_FLAG_NONE, id_,
                                        static_cast<int32_t>(window_));
}

bool H2Stream::peer_is_leaving() const {
  return session_ != nullptr ? session_->peer_is_leaving() : peer_was_leaving_;
}

void H2Stream::detach() {
  peer_was_leaving_ = peer_is_leaving();
  session_ = nullptr;
  outgoing_.clear();
}

}  // namespace kubefront::http
