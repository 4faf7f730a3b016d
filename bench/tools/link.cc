#include "bench/tools/link.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <openssl/err.h>

#include <array>
#include <utility>

namespace kubefront::bench {

sockaddr_in parse_address(const std::string& address) {
  const size_t colon = address.find(':');
  sockaddr_in parsed{.sin_family = AF_INET};
  require(colon != std::string::npos &&
              inet_pton(AF_INET, address.substr(0, colon).c_str(), &parsed.sin_addr) == 1,
          "read '" + address + "' as IPv4:port");
  parsed.sin_port = htons(static_cast<uint16_t>(std::stoul(address.substr(colon + 1))));
  return parsed;
}

tls::SslContextPtr make_context(const SSL_METHOD* method) {
  tls::SslContextPtr context(SSL_CTX_new(method));
  SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set1_groups_list(context.get(), "X25519");
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_read_ahead(context.get(), 1);
  return context;
}

Link::Link(int socket, tls::SslPtr ssl, Opened opened, std::function<void()> closed)
    : ssl_(std::move(ssl)),
      opened_(std::move(opened)),
      closed_(std::move(closed)),
      readable_(socket, EV_READ | EV_PERSIST, [this] { advance(true); }),
      writable_(socket, EV_WRITE, [this] { advance(false); }),
      flush_(-1, 0, [this] { advance(false); }) {
  const int on = 1;
  setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  BIO* bio = BIO_new_socket(socket, BIO_CLOSE);
  SSL_set_bio(ssl_.get(), bio, bio);
  readable_.arm();
  writable_.arm();
}

void Link::advance(bool readable) {
  bool open = protocol_ || handshake();
  if (open && protocol_) open = (!readable || read()) && write();
  if (open) return;
  SSL_shutdown(ssl_.get());
  ERR_clear_error();
  const auto closed = std::move(closed_);
  closed();
}

bool Link::handshake() {
  const int result = SSL_do_handshake(ssl_.get());
  if (result != 1) return must_wait(result);
  protocol_ = opened_(*this);
  return SSL_has_pending(ssl_.get()) == 0 || read();
}

bool Link::read() {
  static std::array<char, SSL3_RT_MAX_PLAIN_LENGTH> record;
  do {
    const int size = SSL_read(ssl_.get(), record.data(), record.size());
    if (size <= 0) return must_wait(size);
    if (!protocol_->receive({record.data(), static_cast<size_t>(size)})) return false;
  } while (SSL_has_pending(ssl_.get()) == 1);
  return true;
}

bool Link::write() {
  if (written_ == output_.size()) {
    output_.clear();
    written_ = 0;
    if (!protocol_->produce(output_)) return false;
  }
  while (written_ < output_.size()) {
    const int size =
        SSL_write(ssl_.get(), &output_[written_], static_cast<int>(output_.size() - written_));
    if (size <= 0) {
      stalled_ = true;
      return must_wait(size);
    }
    written_ += size;
  }
  // There may be more to send, but other connections get their turn first.
  if (std::exchange(stalled_, false) || output_.size() >= kOutputBatch) writable_.arm();
  return true;
}

bool Link::must_wait(int result) {
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_WRITE) writable_.arm();
  return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

bool Http2::receive(std::string_view bytes) {
  const auto* data = reinterpret_cast<const uint8_t*>(bytes.data());
  return nghttp2_session_mem_recv(session(), data, bytes.size()) >= 0;
}

bool Http2::produce(std::string& output) {
  while (output.size() < kOutputBatch) {
    const uint8_t* frame = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session(), &frame);
    if (size < 0) return false;
    if (size == 0) break;
    append_frame(view(frame, size), output);
  }
  return !output.empty() || nghttp2_session_want_read(session()) != 0;
}

Http2::Callbacks Http2::make_callbacks() {
  nghttp2_session_callbacks* callbacks = nullptr;
  require(nghttp2_session_callbacks_new(&callbacks) == 0, "allocate HTTP/2 callbacks");
  return Callbacks(callbacks);
}

nghttp2_nv Http2::field(std::string_view name, std::string_view value) {
  // nghttp2 copies both, and writes to neither.
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  return {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE};
}

std::string_view Http2::view(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace kubefront::bench
