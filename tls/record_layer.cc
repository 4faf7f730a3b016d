#include "tls/record_layer.h"

#include <openssl/core_names.h>
#include <openssl/err.h>

#include <cstring>
#include <map>
#include <utility>

namespace kubefront::tls {
namespace {

constexpr size_t kHeaderSize = 5;
constexpr size_t kTagSize = 16;
constexpr size_t kMaxCiphertext = kMaxRecordPlaintext + 1 + kTagSize;

constexpr char kAlert = 21;
constexpr char kHandshake = 22;
constexpr char kApplicationData = 23;
constexpr char kNewSessionTicket = 4;
constexpr char kKeyUpdate = 24;
constexpr char kCloseNotify = 0;
constexpr char kUnexpectedMessage = 10;
constexpr char kBadRecordMac = 20;
constexpr char kRecordOverflow = 22;
constexpr char kIllegalParameter = 47;
constexpr char kDecodeError = 50;
constexpr char kUserCanceled = 90;
constexpr size_t kMaxTicketBytes = 131338;
// A peer could otherwise keep us deriving keys while it sends no request.
constexpr uint8_t kMaxRecordsWithoutData = 32;

size_t big_endian(std::string_view bytes) {
  size_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<unsigned char>(byte);
  return value;
}

const unsigned char* unsigned_bytes(const char* bytes) {
  return reinterpret_cast<const unsigned char*>(bytes);
}

bool crypt(EVP_CIPHER_CTX* cipher, const char* from, size_t size, char* to) {
  int written = 0;
  return EVP_CipherUpdate(cipher, reinterpret_cast<unsigned char*>(to), &written,
                          unsigned_bytes(from), static_cast<int>(size)) == 1;
}

bool finish(EVP_CIPHER_CTX* cipher) {
  std::array<unsigned char, EVP_MAX_BLOCK_LENGTH> nothing{};
  int written = 0;
  return EVP_CipherFinal_ex(cipher, nothing.data(), &written) == 1;
}

std::array<OSSL_PARAM, 2> tag_at(const char* tag) {
  return {OSSL_PARAM_construct_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, const_cast<char*>(tag),
                                            kTagSize),
          OSSL_PARAM_construct_end()};
}

// Kept, since looking the algorithms up costs far more than using them.
EVP_MAC_CTX* hmac_for(const EVP_MD* digest) {
  thread_local std::map<const EVP_MD*, Handle<EVP_MAC_CTX, EVP_MAC_CTX_free>> contexts;
  auto& context = contexts[digest];
  if (context) return context.get();
  const Handle<EVP_MAC, EVP_MAC_free> hmac(EVP_MAC_fetch(nullptr, "HMAC", nullptr));
  if (hmac) context.reset(EVP_MAC_CTX_new(hmac.get()));
  const std::array<OSSL_PARAM, 2> choice{
      OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST,
                                       const_cast<char*>(EVP_MD_get0_name(digest)), 0),
      OSSL_PARAM_construct_end()};
  if (context && EVP_MAC_CTX_set_params(context.get(), choice.data()) != 1) context.reset();
  return context.get();
}

}  // namespace

RecordLayer::RecordLayer(const SSL_CIPHER* suite, bool is_client, const TrafficSecret& reading,
                         const TrafficSecret& writing)
    : cipher_(EVP_get_cipherbynid(SSL_CIPHER_get_cipher_nid(suite))),
      digest_(SSL_CIPHER_get_handshake_digest(suite)),
      reading_(reading),
      writing_(writing),
      is_client_(is_client) {
  install_keys(reading_);
  install_keys(writing_);
}

// HKDF-Expand-Label with an empty context. No output here is longer than one hash.
bool RecordLayer::expand(const TrafficSecret& secret, std::string_view label,
                         std::span<unsigned char> out) const {
  std::string info{'\0', static_cast<char>(out.size()), static_cast<char>(6 + label.size())};
  info.append("tls13 ").append(label).append({'\0', '\1'});
  TrafficSecret block;
  EVP_MAC_CTX* hmac = hmac_for(digest_);
  if (hmac == nullptr) return false;
  const bool done = EVP_MAC_init(hmac, secret.bytes.data(), secret.size, nullptr) == 1 &&
                    EVP_MAC_update(hmac, unsigned_bytes(info.data()), info.size()) == 1 &&
                    EVP_MAC_final(hmac, block.bytes.data(), &block.size, block.bytes.size()) == 1;
  std::memcpy(out.data(), block.bytes.data(), out.size());
  // The context outlives the connection, and keeps its key and its result until it gets a new key.
  return EVP_MAC_init(hmac, unsigned_bytes(""), 1, nullptr) == 1 && done;
}

void RecordLayer::install_keys(Direction& direction) {
  TrafficSecret key;
  const auto key_size = static_cast<size_t>(EVP_CIPHER_get_key_length(cipher_));
  direction.sequence = 0;
  if (!direction.cipher || !expand(direction.secret, "key", {key.bytes.data(), key_size}) ||
      !expand(direction.secret, "iv", direction.iv) ||
      EVP_CipherInit_ex2(direction.cipher.get(), cipher_, key.bytes.data(), nullptr,
                         &direction == &writing_ ? 1 : 0, nullptr) != 1) {
    fail("cannot derive the traffic keys");
  }
}

void RecordLayer::update_keys(Direction& direction) {
  TrafficSecret& secret = direction.secret;
  if (!expand(secret, "traffic upd", {secret.bytes.data(), secret.size})) {
    return fail("cannot derive the traffic keys");
  }
  install_keys(direction);
}

bool RecordLayer::begin_record(Direction& direction, const char* header) {
  std::array<unsigned char, 12> nonce = direction.iv;
  for (size_t i = 0; i < sizeof direction.sequence; ++i) {
    nonce[nonce.size() - 1 - i] ^= static_cast<unsigned char>(direction.sequence >> (8 * i));
  }
  ++direction.sequence;
  EVP_CIPHER_CTX* cipher = direction.cipher.get();
  const bool set = EVP_CipherInit_ex2(cipher, nullptr, nullptr, nonce.data(), -1, nullptr) == 1;
  OPENSSL_cleanse(nonce.data(), nonce.size());  // it gives the IV away
  return set && crypt(cipher, header, kHeaderSize, nullptr);
}

std::string_view RecordLayer::receive(std::string_view wire, std::span<char> room,
                                      WireBuffer& out) {
  size_t filled = 0;
  while (status_ == Status::kOpen && !wire.empty()) {
    const std::optional<std::string_view> record = next_record(wire);
    if (!record) break;
    filled += open_record(*record, &room[filled], out);
    if (!partial_record_.empty()) std::string().swap(partial_record_);
  }
  if (alert_ != 0) {
    const std::array<char, 2> fatal{2, std::exchange(alert_, 0)};
    write_control(kAlert, {fatal.data(), fatal.size()}, out);
  }
  if (status_ == Status::kFailed) write_closed_ = true;
  return {room.data(), filled};
}

// Copies only a record that is split between reads.
std::optional<std::string_view> RecordLayer::next_record(std::string_view& wire) {
  const auto gather = [&](size_t size) -> std::optional<std::string_view> {
    if (partial_record_.empty() && wire.size() >= size) return wire.substr(0, size);
    const size_t missing = size - std::min(size, partial_record_.size());
    partial_record_.append(wire.substr(0, missing));
    wire.remove_prefix(std::min(missing, wire.size()));
    if (partial_record_.size() < size) return std::nullopt;
    return partial_record_;
  };
  const std::optional<std::string_view> header = gather(kHeaderSize);
  if (!header) return std::nullopt;
  const size_t size = big_endian(header->substr(3, 2));
  const bool encrypted = header->front() == kApplicationData;
  if (!encrypted || size > kMaxCiphertext) {
    fail("a record's header is malformed", encrypted ? kRecordOverflow : kUnexpectedMessage);
    return std::nullopt;
  }
  const std::optional<std::string_view> record = gather(kHeaderSize + size);
  if (record && partial_record_.empty()) wire.remove_prefix(record->size());
  return record;
}

// Returns how much application data it left in `room`.
size_t RecordLayer::open_record(std::string_view record, char* room, WireBuffer& out) {
  EVP_CIPHER_CTX* cipher = reading_.cipher.get();
  size_t size = record.size() - kHeaderSize - kTagSize;
  const char* ciphertext = record.data() + kHeaderSize;
  if (record.size() <= kHeaderSize + kTagSize || !begin_record(reading_, record.data()) ||
      !crypt(cipher, ciphertext, size, room) ||
      EVP_CIPHER_CTX_set_params(cipher, tag_at(ciphertext + size).data()) != 1 || !finish(cipher)) {
    fail("a record failed its integrity check", kBadRecordMac);
    return 0;
  }
  while (size > 0 && room[size - 1] == 0) --size;  // padding
  const char type = size > 0 ? room[--size] : '\0';

  const bool interrupts_message = type != kHandshake && !partial_message_.empty();
  if (type == kApplicationData && size > 0 && !interrupts_message) {
    records_without_data_ = 0;
    return size;
  }
  if (++records_without_data_ > kMaxRecordsWithoutData || interrupts_message) {
    fail("too many or misplaced control records", kUnexpectedMessage);
  } else if (type == kAlert) {
    on_alert({room, size});
  } else if (type == kHandshake && size > 0) {
    on_handshake_bytes({room, size}, out);
  } else if (type != kApplicationData) {
    fail("a record has an unexpected type", kUnexpectedMessage);
  }
  return 0;
}

void RecordLayer::on_alert(std::string_view alert) {
  if (alert.size() != 2) return fail("an alert is malformed", kUnexpectedMessage);
  if (alert[1] == kCloseNotify) {
    status_ = Status::kPeerClosed;
  } else if (alert[1] != kUserCanceled) {
    fail(SSL_alert_desc_string_long(static_cast<unsigned char>(alert[1])));
  }
}

void RecordLayer::on_handshake_bytes(std::string_view bytes, WireBuffer& out) {
  std::string messages = std::exchange(partial_message_, {}).append(bytes);
  std::string_view rest = messages;
  while (rest.size() >= 4) {
    const char type = rest.front();
    const size_t size = big_endian(rest.substr(1, 3));
    if (type != kKeyUpdate && !(type == kNewSessionTicket && is_client_)) {
      return fail("an unexpected message followed the handshake", kUnexpectedMessage);
    }
    if (size > (type == kKeyUpdate ? 1 : kMaxTicketBytes)) {
      return fail("a message after the handshake is too long", kDecodeError);
    }
    if (rest.size() < 4 + size) break;
    const std::string_view body = rest.substr(4, size);
    rest.remove_prefix(4 + size);
    if (type == kNewSessionTicket) continue;  // we never resume
    if (!rest.empty()) return fail("a key update does not end its record", kUnexpectedMessage);
    on_key_update(body, out);
  }
  partial_message_ = rest;
}

void RecordLayer::on_key_update(std::string_view body, WireBuffer& out) {
  if (body.empty()) return fail("a key update is empty", kDecodeError);
  if (body[0] != 0 && body[0] != 1) return fail("a key update is malformed", kIllegalParameter);
  update_keys(reading_);
  if (body[0] == 1) write_key_update(out);
}

void RecordLayer::write(std::string_view plaintext, WireBuffer& out) {
  while (!plaintext.empty() && !write_closed_) {
    if (!open_record_at_) {
      open_record_at_ = out.size();
      out.extend(kHeaderSize);
    }
    const size_t room = kMaxRecordPlaintext - (out.size() - *open_record_at_ - kHeaderSize);
    const std::string_view piece = plaintext.substr(0, room);
    out.append(piece);
    plaintext.remove_prefix(piece.size());
    if (piece.size() == room) seal(out);
  }
}

void RecordLayer::seal(WireBuffer& out) {
  if (!open_record_at_) return;
  close_record(kApplicationData, out);
  if (writing_.sequence >= records_per_key_) write_key_update(out);
}

// Encrypts in place.
void RecordLayer::close_record(char type, WireBuffer& out) {
  const size_t start = *std::exchange(open_record_at_, std::nullopt);
  *out.extend(1 + kTagSize) = type;
  const size_t size = out.size() - start - kHeaderSize;
  char* header = out.data() + start;
  const std::array<char, kHeaderSize> fields{kApplicationData, 3, 3, static_cast<char>(size >> 8),
                                             static_cast<char>(size)};
  std::memcpy(header, fields.data(), fields.size());
  char* content = header + kHeaderSize;
  EVP_CIPHER_CTX* cipher = writing_.cipher.get();
  if (!begin_record(writing_, header) || !crypt(cipher, content, size - kTagSize, content) ||
      !finish(cipher) ||
      EVP_CIPHER_CTX_get_params(cipher, tag_at(content + size - kTagSize).data()) != 1) {
    std::memset(content, 0, size);  // plaintext must never leave; the peer will hang up
    fail("cannot encrypt");
  }
}

void RecordLayer::write_control(char type, std::string_view content, WireBuffer& out) {
  if (write_closed_) return;
  open_record_at_ = out.size();
  out.extend(kHeaderSize);
  out.append(content);
  close_record(type, out);
}

void RecordLayer::write_key_update(WireBuffer& out) {
  constexpr std::array<char, 5> kNotRequested{kKeyUpdate, 0, 0, 1, 0};
  write_control(kHandshake, {kNotRequested.data(), kNotRequested.size()}, out);
  update_keys(writing_);
}

void RecordLayer::write_close_notify(WireBuffer& out) {
  constexpr std::array<char, 2> kWarning{1, kCloseNotify};
  write_control(kAlert, {kWarning.data(), kWarning.size()}, out);
  write_closed_ = true;
}

void RecordLayer::fail(const char* reason, char alert) {
  ERR_clear_error();
  status_ = Status::kFailed;
  failure_ = reason;
  alert_ = alert;
  if (alert == 0) write_closed_ = true;
}

}  // namespace kubefront::tls
