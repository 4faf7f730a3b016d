#pragma once

#include <memory>

#include "proxy/request/reserved_headers.h"
#include "proxy/request/token_table.h"
#include "tls/identity.h"

namespace kubefront::request {

// What one worker knows about credentials: whom to trust, and which headers carry an identity.
class Authenticator {
 public:
  explicit Authenticator(TokenTable& tokens) : tokens_(tokens) {}

  void configure(const config::IdentityHeaders& headers,
                 std::shared_ptr<const tls::ClientVerifier> verifier) {
    if (headers == headers_ && verifier == verifier_) return;
    headers_ = headers;
    reserved_ = ReservedHeaders(headers);
    verifier_ = std::move(verifier);
    ++generation_;
  }

  // Changes when open connections must verify their certificates again.
  uint32_t generation() const { return generation_; }
  const tls::ClientVerifier& verifier() const { return *verifier_; }
  const config::IdentityHeaders& headers() const { return headers_; }
  bool is_reserved(std::string_view field_name) const { return reserved_.contains(field_name); }
  TokenTable& tokens() { return tokens_; }

 private:
  config::IdentityHeaders headers_;
  ReservedHeaders reserved_{headers_};
  std::shared_ptr<const tls::ClientVerifier> verifier_;
  uint32_t generation_ = 1;
  TokenTable& tokens_;
};

}  // namespace kubefront::request
