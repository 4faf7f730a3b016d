// A peer that can send any TLS 1.3 record, and two receivers with the same keys: ours and OpenSSL.
#pragma once

#include <openssl/err.h>
#include <openssl/kdf.h>

#include <stdexcept>
#include <string>

#include "tls/record_layer.h"

namespace kubefront::tls {

inline constexpr std::array kSuites{"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384",
                                    "TLS_CHACHA20_POLY1305_SHA256"};

inline void must(bool succeeded, const char* step) {
  if (!succeeded) throw std::runtime_error(std::string("cannot ") + step);
}

inline unsigned char* bytes_of(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

// One direction's keys. It shares no code with RecordLayer.
class RecordCipher {
 public:
  RecordCipher(const SSL_CIPHER* suite, const TrafficSecret& secret)
      : suite_(suite),
        secret_(secret),
        key_(expand("key", EVP_CIPHER_get_key_length(cipher()))),
        iv_(expand("iv", 12)) {}

  const TrafficSecret& secret() const { return secret_; }
  const TrafficSecret& key() const { return key_; }
  const TrafficSecret& iv() const { return iv_; }

  void update_keys() { *this = {suite_, expand("traffic upd", secret_.size)}; }

  std::string seal(int type, std::string_view content, size_t padding = 0) {
    const size_t size = content.size() + 1 + padding + kTagSize;
    std::string record{SSL3_RT_APPLICATION_DATA, 3, 3, static_cast<char>(size >> 8),
                       static_cast<char>(size)};
    record.append(content).append(1, static_cast<char>(type)).append(padding + kTagSize, '\0');
    crypt(record, true);
    return record;
  }

  // Takes one unpadded record off `wire`. Returns its content, followed by its type.
  std::string open(std::string_view& wire) {
    const size_t size = static_cast<uint8_t>(wire.at(3)) << 8 | static_cast<uint8_t>(wire.at(4));
    std::string record(wire.substr(0, SSL3_RT_HEADER_LENGTH + size));
    wire.remove_prefix(record.size());
    crypt(record, false);
    return record.substr(SSL3_RT_HEADER_LENGTH, size - kTagSize);
  }

 private:
  static constexpr int kTagSize = 16;

  const EVP_CIPHER* cipher() const {
    return EVP_get_cipherbynid(SSL_CIPHER_get_cipher_nid(suite_));
  }

  TrafficSecret expand(const std::string& label, size_t size) const {
    std::string info{0, static_cast<char>(size), static_cast<char>(6 + label.size())};
    info += "tls13 " + label + '\0';
    TrafficSecret out{.size = size};
    const Handle<EVP_PKEY_CTX, EVP_PKEY_CTX_free> hkdf(EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr));
    EVP_PKEY_derive_init(hkdf.get());
    EVP_PKEY_CTX_set_hkdf_mode(hkdf.get(), EVP_KDF_HKDF_MODE_EXPAND_ONLY);
    EVP_PKEY_CTX_set_hkdf_md(hkdf.get(), SSL_CIPHER_get_handshake_digest(suite_));
    EVP_PKEY_CTX_set1_hkdf_key(hkdf.get(), secret_.bytes.data(), static_cast<int>(secret_.size));
    EVP_PKEY_CTX_add1_hkdf_info(hkdf.get(), bytes_of(info), static_cast<int>(info.size()));
    must(EVP_PKEY_derive(hkdf.get(), out.bytes.data(), &out.size) == 1, "derive a key");
    return out;
  }

  void crypt(std::string& record, bool sealing) {
    TrafficSecret nonce = iv();
    for (size_t i = 0; i < 8; ++i) nonce.bytes[11 - i] ^= static_cast<uint8_t>(sequence_ >> 8 * i);
    ++sequence_;
    unsigned char* body = bytes_of(record) + SSL3_RT_HEADER_LENGTH;
    const int size = static_cast<int>(record.size()) - SSL3_RT_HEADER_LENGTH - kTagSize;
    const Handle<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> aead(EVP_CIPHER_CTX_new());
    int count = 0;
    EVP_CipherInit(aead.get(), cipher(), key().bytes.data(), nonce.bytes.data(), sealing ? 1 : 0);
    EVP_CipherUpdate(aead.get(), nullptr, &count, bytes_of(record), SSL3_RT_HEADER_LENGTH);
    EVP_CipherUpdate(aead.get(), body, &count, body, size);
    if (!sealing) EVP_CIPHER_CTX_ctrl(aead.get(), EVP_CTRL_AEAD_SET_TAG, kTagSize, body + size);
    must(EVP_CipherFinal(aead.get(), body, &count) == 1, "open a record that was sent");
    if (sealing) EVP_CIPHER_CTX_ctrl(aead.get(), EVP_CTRL_AEAD_GET_TAG, kTagSize, body + size);
  }

  const SSL_CIPHER* suite_;
  TrafficSecret secret_;
  TrafficSecret key_;
  TrafficSecret iv_;
  uint64_t sequence_ = 0;
};

// What a receiver made of the bytes so far.
struct Outcome {
  std::string plaintext;
  RecordLayer::Status status = RecordLayer::Status::kOpen;
  std::optional<int> alert;  // the fatal one that it sent

  bool operator==(const Outcome&) const = default;
};

// What the peer reads from a receiver.
struct Replies {
  void read(std::string_view wire) {
    const std::string key_update{SSL3_MT_KEY_UPDATE, 0, 0, 1, 0, SSL3_RT_HANDSHAKE};
    while (!wire.empty()) {
      must(!alert, "follow a fatal alert with another record");
      const std::string inner = cipher.open(wire);
      if (inner == key_update) {
        ++key_updates;
        cipher.update_keys();
      } else if (inner.size() == 3 && inner[0] == SSL3_AL_FATAL && inner[2] == SSL3_RT_ALERT) {
        alert = inner[1];
      } else {
        must(inner.back() == SSL3_RT_APPLICATION_DATA, "understand a record that was sent");
        plaintext.append(inner, 0, inner.size() - 1);
      }
    }
  }

  RecordCipher cipher;
  std::string plaintext;
  std::optional<int> alert;
  int key_updates = 0;
};

// One side of an OpenSSL connection whose handshake is done.
class OpenSslReceiver {
 public:
  OpenSslReceiver(const char* suite_name, bool is_client) : is_client_(is_client) {
    ssl_.reset(SSL_new(context()));
    const SslPtr other(SSL_new(context()));
    for (SSL* side : {ssl_.get(), other.get()}) {
      SSL_set_app_data(side, this);
      SSL_set_ciphersuites(side, suite_name);
      (side == ssl_.get()) == is_client ? SSL_set_connect_state(side) : SSL_set_accept_state(side);
      SSL_set_bio(side, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    }
    for (int flight = 0; flight < 3; ++flight) {
      SSL_do_handshake(ssl_.get());
      give(other.get(), take_output(ssl_.get()));
      SSL_do_handshake(other.get());
      give(ssl_.get(), take_output(other.get()));
    }
    must(SSL_is_init_finished(ssl_.get()) == 1, "finish the handshake");
    suite_ = SSL_get_current_cipher(ssl_.get());
    replies_ = Replies{RecordCipher(suite_, writing_)};
    SSL_set_msg_callback(ssl_.get(), note_message);
  }
  OpenSslReceiver(const OpenSslReceiver&) = delete;
  OpenSslReceiver& operator=(const OpenSslReceiver&) = delete;

  const Outcome& receive(std::string_view wire) {
    give(ssl_.get(), wire);
    last_message_.reset();
    ERR_clear_error();
    std::array<char, 4096> piece{};
    size_t count = 0;
    while (SSL_read_ex(ssl_.get(), piece.data(), piece.size(), &count) == 1) {
      outcome_.plaintext.append(piece.data(), count);
    }
    reason_ = ERR_GET_REASON(ERR_peek_error());
    ERR_clear_error();
    // SSL_get_error() misses a close_notify of an odd level that follows a user_canceled.
    if (reason_ != 0) {
      outcome_.status = RecordLayer::Status::kFailed;
    } else if ((SSL_get_shutdown(ssl_.get()) & SSL_RECEIVED_SHUTDOWN) != 0) {
      outcome_.status = RecordLayer::Status::kPeerClosed;
    }
    replies_->read(take_output(ssl_.get()));
    outcome_.alert = replies_->alert;
    return outcome_;
  }

  const Replies& send(std::string_view text) {
    SSL_write(ssl_.get(), text.data(), static_cast<int>(text.size()));
    replies_->read(take_output(ssl_.get()));
    return *replies_;
  }

  RecordCipher sender() const { return {suite_, reading_}; }
  // Of the last receive(): the type of the last whole handshake message, and an SSL_R_ code.
  std::optional<int> last_message() const { return last_message_; }
  int reason() const { return reason_; }
  bool is_within_message() const { return SSL_in_init(ssl_.get()) == 1; }

 private:
  friend class OurReceiver;

  static constexpr std::array<unsigned char, 32> kSharedKey{1};

  static int make_session(const SSL* ssl, SSL_SESSION** session) {
    *session = SSL_SESSION_new();
    SSL_SESSION_set1_master_key(*session, kSharedKey.data(), kSharedKey.size());
    SSL_SESSION_set_cipher(*session, sk_SSL_CIPHER_value(SSL_get_ciphers(ssl), 0));
    return SSL_SESSION_set_protocol_version(*session, TLS1_3_VERSION);
  }

  static SSL_CTX* context() {
    static const SslContextPtr shared = [] {
      SslContextPtr made(SSL_CTX_new(TLS_method()));
      // A shared key makes a handshake several times faster than a certificate does.
      SSL_CTX_set_psk_use_session_callback(
          made.get(), [](SSL* ssl, const EVP_MD*, const unsigned char** name, size_t* size,
                         SSL_SESSION** session) {
            *name = kSharedKey.data();
            *size = 1;
            return make_session(ssl, session);
          });
      SSL_CTX_set_psk_find_session_callback(
          made.get(), [](SSL* ssl, const unsigned char*, size_t, SSL_SESSION** session) {
            return make_session(ssl, session);
          });
      SSL_CTX_set1_groups_list(made.get(), "X25519");
      SSL_CTX_set_num_tickets(made.get(), 0);
      SSL_CTX_set_min_proto_version(made.get(), TLS1_3_VERSION);
      SSL_CTX_set_keylog_callback(made.get(), note_secret);
      return made;
    }();
    return shared.get();
  }

  static void note_secret(const SSL* ssl, const char* line) {
    auto& self = *static_cast<OpenSslReceiver*>(SSL_get_app_data(ssl));
    const std::string_view text = line;
    if (!text.substr(6).starts_with("_TRAFFIC_SECRET_0 ")) return;
    TrafficSecret& secret =
        text.starts_with("CLIENT") == self.is_client_ ? self.writing_ : self.reading_;
    OPENSSL_hexstr2buf_ex(secret.bytes.data(), secret.bytes.size(), &secret.size,
                          line + text.rfind(' ') + 1, '\0');
  }

  static void note_message(int sent, int /*version*/, int type, const void* message,
                           size_t /*size*/, SSL* ssl, void* /*unused*/) {
    if (sent != 0 || type != SSL3_RT_HANDSHAKE) return;
    static_cast<OpenSslReceiver*>(SSL_get_app_data(ssl))->last_message_ =
        *static_cast<const uint8_t*>(message);
  }

  static void give(SSL* ssl, std::string_view wire) {
    BIO_write(SSL_get_rbio(ssl), wire.data(), static_cast<int>(wire.size()));
  }

  static std::string take_output(SSL* ssl) {
    std::string wire(BIO_ctrl_pending(SSL_get_wbio(ssl)), '\0');
    BIO_read(SSL_get_wbio(ssl), wire.data(), static_cast<int>(wire.size()));
    return wire;
  }

  SslPtr ssl_;
  bool is_client_;
  const SSL_CIPHER* suite_ = nullptr;
  TrafficSecret reading_;
  TrafficSecret writing_;
  Outcome outcome_;
  std::optional<Replies> replies_;
  std::optional<int> last_message_;
  int reason_ = 0;
};

// A RecordLayer in the place of `twin`, as that was after its handshake.
class OurReceiver {
 public:
  explicit OurReceiver(const OpenSslReceiver& twin)
      : layer_(twin.suite_, twin.is_client_, twin.reading_, twin.writing_),
        replies_{RecordCipher(twin.suite_, twin.writing_)} {}

  const Outcome& receive(std::string_view wire) {
    // Exactly what the layer asks for, so that a sanitizer sees any write beyond it.
    const size_t size = wire.size() + 2 * kMaxRecordPlaintext;
    const auto room = std::make_unique_for_overwrite<char[]>(size);  // NOLINT(*-avoid-c-arrays)
    WireBuffer out;
    outcome_.plaintext += layer_.receive(wire, {room.get(), size}, out);
    outcome_.status = layer_.status();
    replies_.read(out.view());
    outcome_.alert = replies_.alert;
    return outcome_;
  }

  const Replies& send(std::string_view text) {
    WireBuffer out;
    layer_.write(text, out);
    layer_.seal(out);
    replies_.read(out.view());
    return replies_;
  }

  RecordLayer& layer() { return layer_; }
  const Outcome& outcome() const { return outcome_; }

 private:
  RecordLayer layer_;
  Replies replies_;
  Outcome outcome_;
};

}  // namespace kubefront::tls
