#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tls/context.h"
#include "tls/wire_buffer.h"

namespace kubefront::tls {

// ALPN lists.
inline constexpr std::string_view kOfferBoth = "\x02h2\x08http/1.1";
inline constexpr std::string_view kOfferHttp1 = "\x08http/1.1";

inline constexpr size_t kMaxRecordPlaintext = 16384;

// One TLS connection, with no socket: bytes go in, and bytes come out.
class Engine {
 public:
  enum class State : uint8_t { kHandshaking, kOpen, kPeerClosed, kFailed };

  // A client's first receive(), of no bytes, writes its hello. Only a client uses `offer`.
  explicit Engine(const Context& context, std::string_view offer = kOfferBoth);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  // Takes all of `wire`, and returns the plaintext, which lies in `room`. That must hold
  // wire.size() + 2 * kMaxRecordPlaintext. Whatever TLS itself has to say goes to `out`.
  std::string_view receive(std::string_view wire, std::span<char> room, WireBuffer& out);

  // Gathers plaintext into full records. seal() must follow before this thread uses another
  // engine or `out`.
  void write(std::string_view plaintext, WireBuffer& out);
  void seal(WireBuffer& out);
  void write_close_notify(WireBuffer& out);

  State state() const { return state_; }
  bool handshake_done() const { return handshake_done_; }
  std::string_view failure() const { return failure_; }
  bool failed_on_chain_size() const { return chain_too_large_; }
  bool chose_http2() const;
  // What a client presented, leaf first and unverified; empty if nothing.
  std::vector<CertificatePtr> peer_chain() const;

 private:
  static const BIO_METHOD* memory_method();
  void note_result(int result);
  void write_record(std::string_view plaintext, WireBuffer& out);

  SslPtr ssl_;
  std::string_view input_;
  WireBuffer* output_ = nullptr;
  const char* failure_ = "";
  State state_ = State::kHandshaking;
  bool handshake_done_ = false;
  bool chain_too_large_ = false;
};

}  // namespace kubefront::tls
