#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "tls/handles.h"

namespace kubefront::tls {

// A set of the cipher suites and curves that kubefront has. It allows a version of TLS if it has a
// suite of that version. A TLS 1.2 suite stands for both its RSA and its ECDSA form, since our key
// need not be of the apiservers' type.
class Policy {
 public:
  static Policy everything();
  static Policy tls12_suites();
  static Policy tls13_suites();
  static Policy curves();
  static Policy x25519();
  static Policy post_quantum_curve();

  // These take the values of the apiserver's flags, and throw Error. A suite or a curve that exists
  // but that kubefront lacks gives an empty set.
  static Policy from_min_version(std::string_view text);
  static Policy from_cipher_suite(std::string_view text);
  static Policy from_curve(std::string_view text);

  // The suite and the curve of a finished handshake.
  static Policy negotiated_on(SSL* connection);

  Policy() = default;

  Policy operator&(Policy other) const { return Policy(bits_ & other.bits_); }
  Policy operator|(Policy other) const { return Policy(bits_ | other.bits_); }
  Policy operator-(Policy other) const { return Policy(bits_ & ~other.bits_); }
  bool operator==(const Policy&) const = default;
  bool empty() const { return bits_ == 0; }
  bool covers(Policy other) const { return (other - *this).empty(); }

  // One set for each member.
  std::vector<Policy> members() const;
  // For a set of one: what a client must offer so that a handshake succeeds only with that.
  Policy offer_to_test() const;

  // Such as "TLS 1.2, X25519".
  std::string describe() const;
  // False if OpenSSL refuses.
  bool apply_to(SSL_CTX* context) const;

 private:
  explicit Policy(unsigned bits) : bits_(static_cast<uint16_t>(bits)) {}

  template <class Test>
  static Policy where(const Test& test);
  std::string openssl_list() const;

  uint16_t bits_ = 0;
};

}  // namespace kubefront::tls
