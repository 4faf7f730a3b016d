#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "tls/context.h"
#include "tls/loop_guard.h"
#include "tls/record_layer.h"

namespace kubefront::tls {

// ALPN lists.
inline constexpr std::string_view kOfferBoth = "\x02h2\x08http/1.1";
inline constexpr std::string_view kOfferHttp1 = "\x08http/1.1";

// One TLS connection, with no socket: bytes go in, and bytes come out.
class Engine {
 public:
  enum class State : uint8_t { kHandshaking, kOpen, kPeerClosed, kFailed };

  // A client's first receive(), of no bytes, writes its hello. Only a client uses the rest.
  explicit Engine(const Context& context, std::string_view offer = kOfferBoth,
                  LoopGuard guard = LoopGuard::kNone);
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
  // The peer has said that it accepts no version, cipher suite or curve of ours.
  bool failed_on_policy() const { return policy_refused_; }
  bool failed_on_loop_guard() const { return failure() == kLoopProblem; }
  // About how much memory it holds beyond that of an ordinary open connection.
  size_t unusual_bytes() const;
  // The part of that which every unfinished handshake holds.
  static constexpr size_t kHandshakeState = 64 * size_t{1024};
  bool chose_http2() const { return chose_http2_; }
  bool chose_peer_protocol() const { return chose_peer_protocol_; }
  Policy negotiated() const { return negotiated_; }
  // What the other side presented, leaf first and unverified; empty if nothing.
  std::vector<CertificatePtr> presented_chain();
  // Null until a TLS 1.3 handshake is done, and with TLS 1.2.
  RecordLayer* record_layer() { return records_.get(); }

  // OpenSSL's key log callback, which is its only way to give out the traffic secrets.
  static void note_secret(const SSL* ssl, const char* line);

 private:
  static const BIO_METHOD* memory_method();
  void finish_handshake();
  void note_result(int result);
  void note_record_status();
  void write_record(std::string_view plaintext, WireBuffer& out);

  struct Secrets {
    TrafficSecret client;
    TrafficSecret server;
  };

  SslPtr ssl_;  // until records_ takes over
  std::unique_ptr<Secrets> secrets_;
  std::unique_ptr<RecordLayer> records_;
  std::vector<CertificatePtr> parsed_chain_;  // until it is first asked for, since it is large
  std::vector<unsigned char> encoded_chain_;
  std::string_view input_;
  WireBuffer* output_ = nullptr;
  const char* failure_ = "";
  uint32_t handshake_bytes_ = 0;  // received
  Policy negotiated_;
  State state_ = State::kHandshaking;
  bool handshake_done_ = false;
  bool chain_too_large_ = false;
  bool policy_refused_ = false;
  bool chose_http2_ = false;
  bool chose_peer_protocol_ = false;
};

}  // namespace kubefront::tls
