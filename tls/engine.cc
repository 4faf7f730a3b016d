#include "tls/engine.h"

#include <openssl/err.h>

#include <charconv>
#include <string>
#include <utility>
#include "tls/peer.h"

namespace kubefront::tls {
namespace {

std::string& gathered() {
  thread_local std::string plaintext;
  return plaintext;
}

std::vector<CertificatePtr> presented_to(const SSL* ssl) {
  std::vector<CertificatePtr> chain;
  CertificatePtr leaf(SSL_get1_peer_certificate(ssl));
  if (!leaf) return chain;
  chain.push_back(std::move(leaf));
  const STACK_OF(X509)* rest = SSL_get_peer_cert_chain(ssl);
  // Only a client finds the leaf there too.
  for (int i = SSL_is_server(ssl) == 1 ? 0 : 1; i < sk_X509_num(rest); ++i) {
    X509_up_ref(sk_X509_value(rest, i));
    chain.emplace_back(sk_X509_value(rest, i));
  }
  return chain;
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

Engine::Engine(const Context& context, std::string_view offer, LoopGuard guard)
    : ssl_(SSL_new(context.handle())) {
  BioPtr bio(BIO_new(memory_method()));
  if (!ssl_ || !bio) throw std::bad_alloc();
  BIO_set_data(bio.get(), this);
  SSL_set_app_data(ssl_.get(), this);
  BIO* both_ways = bio.release();
  SSL_set_bio(ssl_.get(), both_ways, both_ways);
  if (context.is_client()) {
    SSL_set_connect_state(ssl_.get());
    SSL_set_tlsext_host_name(ssl_.get(), context.server_name().c_str());
    const std::string list = std::string(offer).append(alpn_entry(guard));
    SSL_set_alpn_protos(ssl_.get(), reinterpret_cast<const unsigned char*>(list.data()),
                        static_cast<unsigned>(list.size()));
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
    handshake_bytes_ += static_cast<uint32_t>(wire.size() - input_.size());
    result == 1 ? finish_handshake() : note_result(result);
  }
  if (records_) {
    const std::string_view plaintext = records_->receive(input_, room, out);
    note_record_status();
    return plaintext;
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

void Engine::note_secret(const SSL* ssl, const char* line) {
  const std::string_view text = line;
  const bool is_clients = text.starts_with("CLIENT_TRAFFIC_SECRET_0 ");
  if (!is_clients && !text.starts_with("SERVER_TRAFFIC_SECRET_0 ")) return;
  std::unique_ptr<Secrets>& secrets = static_cast<Engine*>(SSL_get_app_data(ssl))->secrets_;
  if (!secrets) secrets = std::make_unique<Secrets>();
  TrafficSecret& secret = is_clients ? secrets->client : secrets->server;
  const std::string_view hex = text.substr(text.rfind(' ') + 1);
  secret.size = std::min(hex.size() / 2, secret.bytes.size());
  for (size_t i = 0; i < secret.size; ++i) {
    std::from_chars(&hex[2 * i], &hex[2 * i] + 2, secret.bytes[i], 16);
  }
}

void Engine::finish_handshake() {
  state_ = State::kOpen;
  handshake_done_ = true;
  negotiated_ = Policy::negotiated_on(ssl_.get());
  const unsigned char* protocol = nullptr;
  unsigned protocol_size = 0;
  SSL_get0_alpn_selected(ssl_.get(), &protocol, &protocol_size);
  const std::string_view chosen(reinterpret_cast<const char*>(protocol), protocol_size);
  chose_http2_ = chosen == "h2";
  chose_peer_protocol_ = chosen == kOfferPeer.substr(1);

  const bool is_client = SSL_is_server(ssl_.get()) == 0;
  parsed_chain_ = presented_to(ssl_.get());
  for (const CertificatePtr& certificate : parsed_chain_) {
    if (is_client) break;  // only a server is asked twice
    const size_t start = encoded_chain_.size();
    encoded_chain_.resize(start +
                          static_cast<size_t>(std::max(0, i2d_X509(certificate.get(), nullptr))));
    unsigned char* to = encoded_chain_.data() + start;
    i2d_X509(certificate.get(), &to);
  }

  // Only TLS 1.3 has these secrets. OpenSSL has not used them: it reads no further than the
  // handshake, and Context has it send no tickets.
  const std::unique_ptr<Secrets> secrets = std::move(secrets_);
  if (!secrets || secrets->client.size == 0 || secrets->server.size == 0) return;
  // RecordLayer writes full records, which a client that asked for small ones would refuse.
  const uint8_t fragment = SSL_SESSION_get_max_fragment_length(SSL_get_session(ssl_.get()));
  if (fragment >= TLSEXT_max_fragment_length_512 && fragment <= TLSEXT_max_fragment_length_4096)
    return;
  records_ = std::make_unique<RecordLayer>(SSL_get_current_cipher(ssl_.get()), is_client,
                                           is_client ? secrets->server : secrets->client,
                                           is_client ? secrets->client : secrets->server);
  ssl_.reset();
}

void Engine::note_record_status() {
  if (records_->status() == RecordLayer::Status::kOpen) return;
  state_ = records_->status() == RecordLayer::Status::kFailed ? State::kFailed : State::kPeerClosed;
  failure_ = records_->failure();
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
  policy_refused_ = ERR_GET_REASON(cause) == SSL_R_SSLV3_ALERT_HANDSHAKE_FAILURE ||
                    ERR_GET_REASON(cause) == SSL_R_TLSV1_ALERT_PROTOCOL_VERSION ||
                    ERR_GET_REASON(cause) == SSL_R_TLSV1_ALERT_INSUFFICIENT_SECURITY;
  const bool unverified = ERR_GET_REASON(cause) == SSL_R_CERTIFICATE_VERIFY_FAILED ||
                          ERR_GET_REASON(ERR_peek_last_error()) == SSL_R_CERTIFICATE_VERIFY_FAILED;
  failure_ = unverified ? X509_verify_cert_error_string(verdict) : ERR_reason_error_string(cause);
  // Nothing else that speaks HTTP refuses our offer.
  if (ERR_GET_REASON(cause) == SSL_R_TLSV1_ALERT_NO_APPLICATION_PROTOCOL) failure_ = kLoopProblem;
  if (failure_ == nullptr) failure_ = "the peer broke off";
  ERR_clear_error();
}

void Engine::write(std::string_view plaintext, WireBuffer& out) {
  if (records_) return records_->write(plaintext, out);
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
  if (records_) return records_->seal(out);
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
  if (records_) return records_->write_close_notify(out);
  if (!handshake_done_ || state_ == State::kFailed) return;
  output_ = &out;
  if (SSL_shutdown(ssl_.get()) < 0) ERR_clear_error();
}

size_t Engine::unusual_bytes() const {
  constexpr size_t kParsedPerEncodedByte = 16;  // for a chain of the smallest certificates
  constexpr size_t kOrdinaryHandshake = 4096;
  const size_t excess = std::max<size_t>(handshake_bytes_, kOrdinaryHandshake) - kOrdinaryHandshake;
  // OpenSSL keeps the parsed chain for as long as its connection object lives.
  return (handshake_done_ ? 0 : kHandshakeState) + excess * (ssl_ ? kParsedPerEncodedByte : 2);
}

std::vector<CertificatePtr> Engine::presented_chain() {
  std::vector<CertificatePtr> chain = std::exchange(parsed_chain_, {});
  if (!chain.empty()) return chain;
  const unsigned char* next = encoded_chain_.data();
  const unsigned char* end = next + encoded_chain_.size();
  while (next < end) {
    chain.emplace_back(d2i_X509(nullptr, &next, end - next));
    if (!chain.back()) throw std::bad_alloc();  // it was parsed once before
  }
  return chain;
}

}  // namespace kubefront::tls
