#pragma once

#include <optional>
#include <string>

#include "proxy/exchange/context.h"
#include "proxy/exchange/turnstile.h"
#include "tls/engine.h"

namespace kubefront::exchange {

// Who is on one client connection, and which backend it should stay with.
class Caller {
 public:
  // `ask_to_reconnect` makes the client shake hands again, after its open requests.
  Caller(Context& context, tls::Engine& tls, std::string_view ip, Callback ask_to_reconnect);

  // What stands for the client's certificate upstream, as of now: the clock or a reload can change
  // the answer on an open connection.
  upstream::Credential credential();
  // The fields that we add to a request with this credential.
  const http::Head& added_fields(upstream::Credential credential) const;
  // The apiserver treats it as anonymous, although its certificate is valid.
  bool is_anonymous_user() const { return anonymous_user_; }
  const std::string& user() const { return user_; }
  std::string_view ip() const { return address_field_.get(http::Name::kOther); }
  void note_unauthorized(upstream::Credential credential);

  // The hash of the request's bearer token; 0 if it has none, or one in another shape.
  uint64_t token_of(const http::Head& request);

  // The backend to stay on, if it matters now.
  std::optional<unsigned> pinned_slot() const;
  void note_backend(const upstream::Pool& pool, bool cached_write);

  Turnstile& turnstile() { return turnstile_; }
  // Its open requests' heads, where they are large enough to count against limits.buffered_bytes.
  void add_head_bytes(ptrdiff_t bytes);
  size_t head_bytes() const { return head_bytes_; }

 private:
  void identify();

  Context& context_;
  tls::Engine& tls_;
  Callback ask_to_reconnect_;
  Turnstile turnstile_;
  size_t head_bytes_ = 0;
  http::Head address_field_;
  http::Head identity_fields_;  // with the address; empty unless the certificate was once trusted
  std::string user_;
  int64_t not_before_ = 0;
  int64_t not_after_ = 0;
  uint32_t identity_epoch_ = 0;
  bool has_certificate_ = false;
  bool trusted_ = false;
  bool anonymous_user_ = false;

  std::string last_authorization_;  // most clients repeat one, and comparing beats hashing
  uint64_t last_token_ = 0;

  std::optional<unsigned> slot_;
  TimePoint pinned_until_ = kLongAgo;
};

}  // namespace kubefront::exchange
