#include "proxy/http/h2_session.h"

#include "proxy/http/h2_fields.h"
#include "proxy/http/h2_memory.h"

namespace kubefront::http {
namespace {

constexpr int32_t kConnectionWindow = 1 << 30;

std::string_view text(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

auto make_options(bool checks_messages) {
  nghttp2_option* made = nullptr;
  if (nghttp2_option_new(&made) != 0) throw std::bad_alloc();
  nghttp2_option_set_no_auto_window_update(made, 1);
  nghttp2_option_set_no_closed_streams(made, 1);
  nghttp2_option_set_no_http_messaging(made, checks_messages ? 0 : 1);
  nghttp2_option_set_max_deflate_dynamic_table_size(made, 0);
  // Otherwise nghttp2 would skip frames of unknown types without our counting them.
  for (unsigned type = NGHTTP2_CONTINUATION + 1; type <= UINT8_MAX; ++type) {
    nghttp2_option_set_user_recv_extension_type(made, static_cast<uint8_t>(type));
  }
  // H2Server has limits of its own for these, with settings and counters.
#ifdef KUBEFRONT_NGHTTP2_LIMITS_CONTINUATIONS
  nghttp2_option_set_max_continuations(made, 1U << 16);
#endif
#ifdef KUBEFRONT_NGHTTP2_LIMITS_RESETS
  nghttp2_option_set_stream_reset_rate_limit(made, 1U << 24, 1U << 24);
#endif
  // This one also counts the frames that arrive after we have cancelled a client's request.
#ifdef KUBEFRONT_NGHTTP2_LIMITS_GLITCHES
  nghttp2_option_set_glitch_rate_limit(made, 1U << 24, 1U << 24);
#endif
  return tls::Handle<nghttp2_option, nghttp2_option_del>(made);
}

}  // namespace

struct H2Session::Callbacks {
  // Any callback may end the session, and nghttp2 must then stop at once.
  template <class Body>
  static int run(void* user, const Body& body) {
    auto& self = *static_cast<H2Session*>(user);
    const int result = self.live_ ? body(self) : 0;
    return self.live_ ? result : NGHTTP2_ERR_CALLBACK_FAILURE;
  }

  static int frame_start(nghttp2_session* /*session*/, const nghttp2_frame_hd* header, void* user) {
    return run(user, [&](H2Session& self) {
      self.on_frame_start(*header);
      return 0;
    });
  }

  static int head_start(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    return run(user, [&](H2Session& self) {
      self.incoming_.clear();
      self.incoming_.reserve(std::min<size_t>(frame->hd.length * 3 / 2, kDefaultFrameSize) + 512);
      self.on_head_start(*frame);
      return 0;
    });
  }

  static int field(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                   const uint8_t* name, size_t name_size, const uint8_t* value, size_t value_size,
                   uint8_t /*flags*/, void* user) {
    return run(user, [&](H2Session& self) -> int {
      const bool accepted = self.on_field(text(name, name_size), text(value, value_size));
      return accepted ? 0 : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    });
  }

  // Dropping a bad field, as nghttp2 may, would change what the message means.
  static int invalid_field(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/,
                           const uint8_t* /*name*/, size_t /*name_size*/, const uint8_t* /*value*/,
                           size_t /*value_size*/, uint8_t /*flags*/, void* /*user*/) {
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
  }

  static int frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    return run(user, [&](H2Session& self) {
      if (frame->hd.type == NGHTTP2_GOAWAY) self.peer_is_leaving_ = true;
      self.on_frame(*frame, self.find_stream(frame->hd.stream_id));
      if (frame->hd.type == NGHTTP2_HEADERS) self.incoming_.clear();
      return 0;
    });
  }

  static int invalid_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, int error,
                           void* user) {
    return run(user, [&](H2Session& self) {
      if (error != NGHTTP2_ERR_REFUSED_STREAM) {
        self.on_invalid_frame(self.find_stream(frame->hd.stream_id));
      }
      return 0;
    });
  }

  static int extension(nghttp2_session* /*session*/, void** /*payload*/,
                       const nghttp2_frame_hd* /*header*/, void* /*user*/) {
    return NGHTTP2_ERR_CANCEL;
  }

  static int data(nghttp2_session* session, uint8_t /*flags*/, int32_t id, const uint8_t* bytes,
                  size_t size, void* user) {
    return run(user, [&](H2Session& self) {
      nghttp2_session_consume_connection(session, size);
      H2Stream* stream = self.find_stream(id);
      if (stream != nullptr && stream->handler() != nullptr) {
        self.on_data(*stream, text(bytes, size));
      }
      return 0;
    });
  }

  static int stream_closed(nghttp2_session* /*session*/, int32_t id, uint32_t code, void* user) {
    return run(user, [&](H2Session& self) {
      if (H2Stream* stream = self.find_stream(id)) self.close_stream(*stream, code);
      return 0;
    });
  }

  static int before_send(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    return run(user, [&](H2Session& self) {
      self.on_frame_sending(*frame);
      if (frame->hd.type != NGHTTP2_HEADERS) return 0;
      if (H2Stream* stream = self.find_stream(frame->hd.stream_id)) {
        self.literals_ = stream->take_literals();
      }
      return 0;
    });
  }

  static int sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    return run(user, [&](H2Session& self) {
      if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR) {
        self.sent_error_ = true;
      }
      self.on_frame_sent(*frame);
      return 0;
    });
  }

  static int send_data(nghttp2_session* /*session*/, nghttp2_frame* /*frame*/,
                       const uint8_t* header, size_t length, nghttp2_data_source* source,
                       void* user) {
    return run(user, [&](H2Session& self) -> int {
      self.data_bytes_sent_ += length;
      static_cast<H2Stream*>(source->ptr)
          ->write_data_frame(text(header, kFrameHeaderSize), length, self.transport_);
      return self.transport_.congested() ? NGHTTP2_ERR_PAUSE : 0;
    });
  }

  static const nghttp2_session_callbacks* table() {
    static const auto instance = [] {
      nghttp2_session_callbacks* made = nullptr;
      if (nghttp2_session_callbacks_new(&made) != 0) throw std::bad_alloc();
      nghttp2_session_callbacks_set_on_begin_frame_callback(made, frame_start);
      nghttp2_session_callbacks_set_on_begin_headers_callback(made, head_start);
      nghttp2_session_callbacks_set_on_header_callback(made, field);
      nghttp2_session_callbacks_set_on_invalid_header_callback(made, invalid_field);
      nghttp2_session_callbacks_set_on_frame_recv_callback(made, frame);
      nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(made, invalid_frame);
      nghttp2_session_callbacks_set_unpack_extension_callback(made, extension);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(made, data);
      nghttp2_session_callbacks_set_on_stream_close_callback(made, stream_closed);
      nghttp2_session_callbacks_set_before_frame_send_callback(made, before_send);
      nghttp2_session_callbacks_set_on_frame_send_callback(made, sent);
      nghttp2_session_callbacks_set_send_data_callback(made, send_data);
      return tls::Handle<nghttp2_session_callbacks, nghttp2_session_callbacks_del>(made);
    }();
    return instance.get();
  }
};

H2Session::H2Session(Role role, net::Loop& loop, net::Transport& transport,
                     std::initializer_list<nghttp2_settings_entry> settings)
    : loop_(loop), transport_(transport) {
  static const auto server_options = make_options(true);
  static const auto client_options = make_options(false);  // see H2ResponseChecker
  const bool serves = role == Role::kServer;
  const auto create = serves ? nghttp2_session_server_new3 : nghttp2_session_client_new3;
  const nghttp2_option* options = (serves ? server_options : client_options).get();
  nghttp2_session* made = nullptr;
  if (create(&made, Callbacks::table(), this, options, sparse_allocator()) != 0)
    throw std::bad_alloc();
  handle_.reset(made);
  nghttp2_submit_settings(made, NGHTTP2_FLAG_NONE, settings.begin(), settings.size());
  nghttp2_session_set_local_window_size(made, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
  transport_.set_handler(*this);
  want_write();
}

void H2Session::on_bytes(std::string_view bytes) {
  if (!live_) return;
  const ssize_t result = nghttp2_session_mem_recv(
      handle(), reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  if (!live_) return;
  if (result < 0) return on_session_over(true);
  if (nghttp2_session_want_write(handle()) != 0 || nghttp2_session_want_read(handle()) == 0) {
    want_write();
  }
}

void H2Session::on_writable() {
  while (live_ && !transport_.congested()) {
    const uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(handle(), &bytes);
    if (size < 0 && live_) return on_session_over(true);
    if (size <= 0) break;
    const std::string_view frame = text(bytes, static_cast<size_t>(size));
    if (literals_.empty()) {
      transport_.write(frame);
    } else {
      write_extended_headers(frame, std::exchange(literals_, {}),
                             [this](std::string_view piece) { transport_.write(piece); });
    }
  }
  if (live_ && nghttp2_session_want_read(handle()) == 0 &&
      nghttp2_session_want_write(handle()) == 0) {
    on_session_over(false);
  }
}

H2Stream& H2Session::add_stream(int32_t id) {
  return streams_.add(std::make_unique<H2Stream>(*this, id, transport_.memory()));
}

H2Stream* H2Session::find_stream(int32_t id) const {
  if (id == 0) return nullptr;
  return static_cast<H2Stream*>(nghttp2_session_get_stream_user_data(handle(), id));
}

void H2Session::close_stream(H2Stream& stream, uint32_t error_code) {
  stream.detach();
  loop_.dispose(streams_.take(stream));
  on_stream_closed(stream, error_code);
}

void H2Session::abandon() {
  live_ = false;
  while (!streams_.empty()) close_stream(streams_.any(), NGHTTP2_CANCEL);
}

void H2Session::keep_field(const Field& field) {
  if (field.known == Name::kContentLength) {
    incoming_.content_length = parse_length(field.value);
  } else if (field.known != Name::kHopByHop) {
    incoming_.add(field);
  }
}

}  // namespace kubefront::http
