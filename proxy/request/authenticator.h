#pragma once

#include <memory>

#include "proxy/request/reserved_headers.h"
#include "proxy/request/token_cache.h"
#include "proxy/request/token_names.h"
#include "tls/identity.h"

namespace kubefront::request {

// What one worker knows about credentials: whom to trust, and which tokens the apiservers accept.
class Authenticator {
 public:
  explicit Authenticator(TokenNames& token_names) : token_names_(token_names) {}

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
  TokenCache& accepted_tokens() { return accepted_tokens_; }
  TokenNames& token_names() { return token_names_; }

 private:
  config::IdentityHeaders headers_;
  ReservedHeaders reserved_{headers_};
  std::shared_ptr<const tls::ClientVerifier> verifier_;
  uint32_t generation_ = 1;
  TokenCache accepted_tokens_;
  TokenNames& token_names_;
};

}  // namespace kubefront::request
