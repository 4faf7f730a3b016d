#include "tls/engine.h"

#include <openssl/err.h>

#include <string>

namespace kubefront::tls {
namespace {

std::string& gathered() {
  thread_local std::string plaintext;
  return plaintext;
}

}  // namespace

const BIO_METHOD* Engine::memory_method() {
  static const auto method = [] {
    Handle<BIO_METHOD, BIO_meth_free> made(BIO_meth_new(BIO_TYPE_SOURCE_SINK, "kubefront"));
    BIO_meth_set_read_ex(made.get(), [](BIO* bio, char* to, size_t room, size_t* count) {
      std::string_view& input = static_cast<Engine*>(BIO_get_data(bio))->input_;
      BIO_clear_retry_flags(bio);
      *count = input.copy(to, room);
      input.remove_prefix(*count);
      if (*count == 0) BIO_set_retry_read(bio);
      return *count > 0 ? 1 : 0;
    });
    BIO_meth_set_write_ex(made.get(), [](BIO* bio, const char* from, size_t size, size_t* count) {
      static_cast<Engine*>(BIO_get_data(bio))->output_->append({from, size});
      *count = size;
      return 1;
    });
    BIO_meth_set_ctrl(made.get(), [](BIO*, int command, long, void*) {
      return command == BIO_CTRL_FLUSH ? 1L : 0L;
    });
    return made;
  }();
  return method.get();
}

Engine::Engine(const Context& context, std::string_view offer) : ssl_(SSL_new(context.handle())) {
  BioPtr bio(BIO_new(memory_method()));
  if (!ssl_ || !bio) throw std::bad_alloc();
  BIO_set_data(bio.get(), this);
  BIO* both_ways = bio.release();
  SSL_set_bio(ssl_.get(), both_ways, both_ways);
  if (context.is_client()) {
    SSL_set_connect_state(ssl_.get());
    SSL_set_tlsext_host_name(ssl_.get(), context.server_name().c_str());
    SSL_set_alpn_protos(ssl_.get(), reinterpret_cast<const unsigned char*>(offer.data()),
                        static_cast<unsigned>(offer.size()));
  } else {
    SSL_set_accept_state(ssl_.get());
  }
}

std::string_view Engine::receive(std::string_view wire, std::span<char> room, WireBuffer& out) {
  input_ = wire;
  output_ = &out;
  if (state_ == State::kHandshaking) {
    ERR_clear_error();
    const int result = SSL_do_handshake(ssl_.get());
    if (result == 1) {
      state_ = State::kOpen;
      handshake_done_ = true;
    } else {
      note_result(result);
    }
  }
  size_t filled = 0;
  while (state_ == State::kOpen && !input_.empty()) {
    size_t count = 0;
    const int result = SSL_read_ex(ssl_.get(), &room[filled], room.size() - filled, &count);
    filled += count;
    if (result != 1) note_result(result);
  }
  return {room.data(), filled};
}

void Engine::note_result(int result) {
  const int error = SSL_get_error(ssl_.get(), result);
  if (error == SSL_ERROR_WANT_READ) return;
  if (error == SSL_ERROR_ZERO_RETURN && handshake_done_) {
    state_ = State::kPeerClosed;
    return;
  }
  state_ = State::kFailed;
  const long verdict = SSL_get_verify_result(ssl_.get());
  const unsigned long cause = ERR_peek_error();
  chain_too_large_ = ERR_GET_REASON(cause) == SSL_R_EXCESSIVE_MESSAGE_SIZE;
  const bool unverified = ERR_GET_REASON(cause) == SSL_R_CERTIFICATE_VERIFY_FAILED ||
                          ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
  failure_ = unverified ? X509_verify_cert_error_string(verdict) : ERR_reason_error_string(cause);
  if (failure_ == nullptr) failure_ = "the peer broke off";
  ERR_clear_error();
}

void Engine::write(std::string_view plaintext, WireBuffer& out) {
  std::string& pending = gathered();
  while (pending.size() + plaintext.size() >= kMaxRecordPlaintext) {
    const size_t count = kMaxRecordPlaintext - pending.size();
    pending.append(plaintext.substr(0, count));
    plaintext.remove_prefix(count);
    seal(out);
  }
  pending.append(plaintext);
}

void Engine::seal(WireBuffer& out) {
  write_record(gathered(), out);
  gathered().clear();
}

void Engine::write_record(std::string_view plaintext, WireBuffer& out) {
  if (plaintext.empty() || state_ == State::kFailed) return;
  output_ = &out;
  size_t count = 0;
  const int result = SSL_write_ex(ssl_.get(), plaintext.data(), plaintext.size(), &count);
  if (result != 1) note_result(result);
}

void Engine::write_close_notify(WireBuffer& out) {
  if (!handshake_done_ || state_ == State::kFailed) return;
  output_ = &out;
  if (SSL_shutdown(ssl_.get()) < 0) ERR_clear_error();
}

bool Engine::chose_http2() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &name, &size);
  return std::string_view(reinterpret_cast<const char*>(name), size) == "h2";
}

std::vector<CertificatePtr> Engine::peer_chain() const {
  std::vector<CertificatePtr> chain;
  CertificatePtr leaf(SSL_get1_peer_certificate(ssl_.get()));
  if (!leaf) return chain;
  chain.push_back(std::move(leaf));
  const STACK_OF(X509)* rest = SSL_get_peer_cert_chain(ssl_.get());
  for (int i = 0; i < sk_X509_num(rest); ++i) {
    X509_up_ref(sk_X509_value(rest, i));
    chain.emplace_back(sk_X509_value(rest, i));
  }
  return chain;
}

}  // namespace kubefront::tls
