#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "tls/handles.h"
#include "tls/wire_buffer.h"

namespace kubefront::tls {

inline constexpr size_t kMaxRecordPlaintext = 16384;

// One direction's TLS 1.3 traffic secret. It wipes itself.
struct TrafficSecret {
  ~TrafficSecret() { OPENSSL_cleanse(bytes.data(), bytes.size()); }

  std::array<unsigned char, 48> bytes{};
  size_t size = 0;
};

// The records of a TLS 1.3 connection after its handshake (RFC 8446, sections 4.6, 5 and 7).
//
// A fast path: OpenSSL does the handshake and every cipher operation, but its connection object is
// then freed. That object holds about 20 KiB, a third of an idle node's memory, and copies each
// byte four more times than this does. Its tests and its fuzzer compare it with OpenSSL's own.
class RecordLayer {
 public:
  enum class Status : uint8_t { kOpen, kPeerClosed, kFailed };

  // Neither secret may have been used yet.
  RecordLayer(const SSL_CIPHER* suite, bool is_client, const TrafficSecret& reading,
              const TrafficSecret& writing);

  // As Engine's members of the same names.
  std::string_view receive(std::string_view wire, std::span<char> room, WireBuffer& out);
  void write(std::string_view plaintext, WireBuffer& out);
  void seal(WireBuffer& out);
  void write_close_notify(WireBuffer& out);

  Status status() const { return status_; }
  const char* failure() const { return failure_; }
  // Lets a test reach the key update that comes after millions of records.
  void limit_records_per_key(uint64_t records) { records_per_key_ = records; }

 private:
  struct Direction {
    explicit Direction(const TrafficSecret& first) : secret(first) {}
    ~Direction() { OPENSSL_cleanse(iv.data(), iv.size()); }

    Handle<EVP_CIPHER_CTX, EVP_CIPHER_CTX_free> cipher{EVP_CIPHER_CTX_new()};
    TrafficSecret secret;
    std::array<unsigned char, 12> iv{};
    uint64_t sequence = 0;
  };

  bool expand(const TrafficSecret& secret, std::string_view label,
              std::span<unsigned char> out) const;
  void install_keys(Direction& direction);
  void update_keys(Direction& direction);
  static bool begin_record(Direction& direction, const char* header);

  std::optional<std::string_view> next_record(std::string_view& wire);
  size_t open_record(std::string_view record, char* room, WireBuffer& out);
  void on_alert(std::string_view alert);
  void on_handshake_bytes(std::string_view bytes, WireBuffer& out);
  void on_key_update(std::string_view body, WireBuffer& out);
  void close_record(char type, WireBuffer& out);
  void write_control(char type, std::string_view content, WireBuffer& out);
  void write_key_update(WireBuffer& out);
  // With `alert`, receive() tells the peer before it returns.
  void fail(const char* reason, char alert = 0);

  const EVP_CIPHER* cipher_;
  const EVP_MD* digest_;
  Direction reading_;
  Direction writing_;
  std::string partial_record_;
  std::string partial_message_;
  std::optional<size_t> open_record_at_;          // in the WireBuffer
  uint64_t records_per_key_ = uint64_t{1} << 24;  // within AES-GCM's safety margin
  const char* failure_ = "";
  uint8_t records_without_data_ = 0;
  Status status_ = Status::kOpen;
  char alert_ = 0;
  bool is_client_;
  bool write_closed_ = false;
};

}  // namespace kubefront::tls
