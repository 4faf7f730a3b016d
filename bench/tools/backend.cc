// A static stand-in for an apiserver, fast enough not to be the bottleneck.
//
//   bench_backend address=IP:PORT cert=FILE key=FILE [bookmarks=1]
//
// Commands: `stats`; `publish SECONDS`; `trickle EVENTS`.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <unordered_map>

#include "bench/tools/api.h"
#include "bench/tools/link.h"

namespace kubefront::bench {
namespace {

bool has_certificate(const Link& link) {
  return SSL_get0_peer_certificate(link.ssl()) != nullptr;
}

// Knows only what proxies send: no pipelining, and bodies with a length.
class Http1Server : public Protocol {
 public:
  Http1Server(Api& api, Link& link) : api_(api), link_(link) {}

  bool receive(std::string_view bytes) override {
    input_ += bytes;
    const size_t blank_line = input_.find("\r\n\r\n");
    if (blank_line == std::string::npos) return true;
    const Request request = parse(std::string_view{input_}.substr(0, blank_line + 2));
    if (input_.size() < blank_line + 4 + request.body_bytes) return true;
    if (reply_ || input_.size() > blank_line + 4 + request.body_bytes) return false;
    input_.clear();
    reply_ = api_.respond(request, [this] { link_.flush(); });
    head_sent_ = false;
    return true;
  }

  bool produce(std::string& output) override {
    if (!reply_) return true;
    if (!std::exchange(head_sent_, true)) write_head(output);
    const bool chunked = !reply_->has_length();
    while (output.size() < kOutputBatch) {
      const std::string_view piece = reply_->take(kChunkBytes);
      if (piece.empty()) break;
      api_.count_bytes(piece.size());
      if (chunked) output += fmt::format("{:x}\r\n", piece.size());
      output.append(piece).append(chunked ? "\r\n" : "");
    }
    if (reply_->finished()) {
      if (chunked) output += "0\r\n\r\n";
      reply_.reset();
    }
    return true;
  }

 private:
  static constexpr size_t kChunkBytes = size_t{64} * 1024;

  Request parse(std::string_view head) const {
    Request request{.has_credential = has_certificate(link_)};
    const size_t target = head.find(' ') + 1;
    request.target = head.substr(target, head.find(' ', target) - target);
    head.remove_prefix(head.find("\r\n") + 2);
    while (!head.empty()) {
      const std::string_view line = head.substr(0, head.find("\r\n"));
      head.remove_prefix(line.size() + 2);
      std::string name(line.substr(0, line.find(':')));
      for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
      const std::string_view value = line.substr(std::min(line.size(), name.size() + 2));
      if (name == "content-length") request.body_bytes = std::stoul(std::string(value));
      request.add_header(name, value);
    }
    return request;
  }

  void write_head(std::string& output) const {
    output.append("HTTP/1.1 ").append(reply_->status()).append("\r\n");
    for (const auto& [name, value] : reply_->headers()) {
      output.append(name).append(": ").append(value).append("\r\n");
    }
    output += reply_->has_length() ? "\r\n" : "transfer-encoding: chunked\r\n\r\n";
  }

  Api& api_;
  Link& link_;
  std::string input_;
  std::unique_ptr<Reply> reply_;
  bool head_sent_ = false;
};

class Http2Server : public Http2 {
 public:
  Http2Server(Api& api, Link& link) : api_(api), link_(link) {
    const Callbacks callbacks = make_callbacks();
    nghttp2_session_callbacks_set_on_header_callback(callbacks.get(), on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks.get(), on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks.get(), on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks.get(), on_close);
    nghttp2_session_callbacks_set_data_source_read_length_callback(callbacks.get(), frame_size);
    nghttp2_session* created = nullptr;
    require(nghttp2_session_server_new(&created, callbacks.get(), this) == 0, "start HTTP/2");
    adopt(created);
    // An apiserver's own values.
    constexpr int kStreams = 100;
    constexpr int kWindow = 256 * 1024;
    const std::array<nghttp2_settings_entry, 2> settings{
        {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kStreams},
         {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kWindow}}};
    nghttp2_submit_settings(session(), 0, settings.data(), settings.size());
    nghttp2_session_set_local_window_size(session(), 0, 0, kStreams * kWindow);
  }

 private:
  struct Stream {
    Request request;
    std::unique_ptr<Reply> reply;
  };

  static Http2Server& self(void* pointer) { return *static_cast<Http2Server*>(pointer); }

  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name,
                       size_t name_size, const uint8_t* value, size_t value_size, uint8_t,
                       void* server) {
    Request& request = self(server).streams_[frame->hd.stream_id].request;
    request.add_header(view(name, name_size), view(value, value_size));
    return 0;
  }

  static int on_data(nghttp2_session*, uint8_t, int32_t id, const uint8_t*, size_t size,
                     void* server) {
    self(server).streams_[id].request.body_bytes += size;
    return 0;
  }

  static int on_frame(nghttp2_session*, const nghttp2_frame* frame, void* server) {
    const bool message = frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA;
    if (message && (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0) {
      self(server).respond(frame->hd.stream_id);
    }
    return 0;
  }

  static int on_close(nghttp2_session*, int32_t id, uint32_t, void* server) {
    self(server).streams_.erase(id);
    return 0;
  }

  // Go fills frames as far as the peer allows, where nghttp2 would stop at 16 KiB.
  static ssize_t frame_size(nghttp2_session*, uint8_t, int32_t, int32_t, int32_t, uint32_t allowed,
                            void*) {
    return static_cast<ssize_t>(std::min<size_t>(allowed, kOutputBatch));
  }

  static ssize_t read_body(nghttp2_session*, int32_t, uint8_t* buffer, size_t most, uint32_t* flags,
                           nghttp2_data_source* source, void* server) {
    Reply& reply = *static_cast<Reply*>(source->ptr);
    const std::string_view piece = reply.take(most);
    if (piece.empty()) return NGHTTP2_ERR_DEFERRED;
    if (reply.finished()) *flags |= NGHTTP2_DATA_FLAG_EOF;
    std::memcpy(buffer, piece.data(), piece.size());
    self(server).api_.count_bytes(piece.size());
    return static_cast<ssize_t>(piece.size());
  }

  void respond(int32_t id) {
    auto& [request, reply] = streams_[id];
    request.has_credential = request.has_credential || has_certificate(link_);
    reply = api_.respond(request, [this, id] {
      nghttp2_session_resume_data(session(), id);
      link_.flush();
    });
    std::vector<nghttp2_nv> fields{field(":status", reply->status().substr(0, 3))};
    for (const auto& [name, value] : reply->headers()) fields.push_back(field(name, value));
    const nghttp2_data_provider body{{.ptr = reply.get()}, read_body};
    nghttp2_submit_response(session(), id, fields.data(), fields.size(), &body);
  }

  Api& api_;
  Link& link_;
  std::unordered_map<int32_t, Stream> streams_;
};

tls::SslContextPtr make_server_context(const Options& options) {
  tls::SslContextPtr context = make_context(TLS_server_method());
  require(SSL_CTX_use_certificate_chain_file(context.get(), options.text("cert").c_str()) == 1 &&
              SSL_CTX_use_PrivateKey_file(context.get(), options.text("key").c_str(),
                                          SSL_FILETYPE_PEM) == 1,
          "load the certificate and its key");
  // Like an apiserver, it asks for a certificate and never fails the handshake over it.
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(
      context.get(), [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  // Tickets would cost more to issue than they save.
  SSL_CTX_set_num_tickets(context.get(), 0);
  const auto choose = [](SSL*, const uint8_t** chosen, uint8_t* size, const uint8_t* offered,
                         unsigned offered_size, void*) {
    const int found =
        nghttp2_select_next_protocol(const_cast<uint8_t**>(chosen), size, offered, offered_size);
    return found < 0 ? SSL_TLSEXT_ERR_NOACK : SSL_TLSEXT_ERR_OK;
  };
  SSL_CTX_set_alpn_select_cb(context.get(), choose, nullptr);
  return context;
}

std::unique_ptr<Protocol> choose_protocol(Api& api, Link& link) {
  const uint8_t* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(link.ssl(), &name, &size);
  if (size == NGHTTP2_PROTO_VERSION_ID_LEN) return std::make_unique<Http2Server>(api, link);
  return std::make_unique<Http1Server>(api, link);
}

// The socket stays open until the process ends.
int listen_on(const std::string& text) {
  const sockaddr_in address = parse_address(text);
  const int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  evutil_make_listen_socket_reuseable(listener);
  require(bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 &&
              listen(listener, SOMAXCONN) == 0,
          "listen on " + text);
  return listener;
}

void run_backend(const Options& options) {
  const tls::SslContextPtr context = make_server_context(options);
  Api api(options.number("bookmarks", 0) != 0);
  std::unordered_map<int, std::unique_ptr<Link>> links;
  const int listener = listen_on(options.text("address"));
  Event acceptor(listener, EV_READ | EV_PERSIST, [&] {
    for (int socket = 0; (socket = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
      tls::SslPtr ssl(SSL_new(context.get()));
      SSL_set_accept_state(ssl.get());
      links[socket] = std::make_unique<Link>(
          socket, std::move(ssl), [&api](Link& link) { return choose_protocol(api, link); },
          [&links, socket] { links.erase(socket); });
    }
  });
  acceptor.arm();
  serve_commands([&](const std::string& command, double argument) {
    if (command == "publish") api.publish(Seconds(argument));
    if (command == "trickle") api.trickle(static_cast<size_t>(argument));
    return api.stats();
  });
}

}  // namespace
}  // namespace kubefront::bench

int main(int argc, char** argv) {
  return kubefront::bench::run_tool(argc, argv, kubefront::bench::run_backend);
}
