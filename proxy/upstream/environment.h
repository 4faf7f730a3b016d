#pragma once

#include <memory>
#include <optional>

#include "proxy/config/config.h"
#include "proxy/net/loop.h"
#include "tls/context.h"

namespace kubefront::upstream {

// The certificate that we present to a backend.
enum class Credential : uint8_t {
  kFrontProxy,  // only for users whose certificate we verified
  kNone,
  kThrowaway,  // stands in for a client's invalid certificate, to get the apiserver's own answer
};
inline constexpr size_t kCredentialCount = 3;

// Immutable, and shared between threads.
class BackendTls {
 public:
  // With no CA in `pki`, backends are not verified. Throws Error.
  BackendTls(const tls::Pki& pki, const std::string& server_name);

  bool has_front_proxy() const { return front_proxy_.has_value(); }
  const tls::Context& context(Credential credential) const;

 private:
  tls::Context plain_;
  std::optional<tls::Context> front_proxy_;
  std::optional<tls::Context> throwaway_;
};

// What a thread needs to reach backends. Its owner updates it in place on a reload.
struct Environment {
  net::Loop& loop;
  const config::Config& config;
  std::shared_ptr<const BackendTls> tls;
};

}  // namespace kubefront::upstream
