#pragma once

#include "proxy/config/match.h"
#include "proxy/request/request_info.h"

namespace kubefront::admit {

// Who has sent a request, as far as that is the same for all requests of one credential.
struct Who {
  Who(const request::Principal& sender, const request::PresentedCertificate* certificate,
      std::string_view address);
  explicit Who(const request::Caller& caller)
      : Who(*caller.principal(), caller.presented(), caller.ip()) {}

  const request::Principal& principal;
  std::string_view ip;
  std::vector<std::string> certificate_digests;  // in hexadecimal
  std::vector<std::string> claimed_groups;
};

// The three in the middle mean that we lack its token's name, or its groups.
enum class Fit : uint8_t {
  kNo,
  kUnlikely,  // the rule is for service accounts, and the token does not claim to be one of those
  kUnknown,
  kClaimed,  // the name that the token claims fits
  kYes,
};

// By the keys `user`, `group`, `certificate` and `address`.
Fit fit_of(const config::Match& match, const Who& who);
// The same, for whomever the request's Impersonate-* headers name.
bool fits_impersonated(const config::Match& match, const Who& who, const http::Head& head);
bool impersonates(const http::Head& head);
// By `user` and `group` alone. `groups` are without those that the apiserver adds.
bool fits_user(const config::Match& match, std::string_view name,
               const std::vector<std::string>& groups);

// What a request asks for, as the apiserver reads it. It views the request.
class What {
 public:
  What(const http::Head& head, const kube::RequestClass& kind);
  What(const What&) = delete;
  What& operator=(const What&) = delete;

  // By the keys that fit_of() leaves out.
  bool fits(const config::Match& match) const;

 private:
  bool fits_resource(const config::Match& match) const;

  const kube::RequestClass& kind_;
  std::string method_;
  std::string_view verb_;
  std::string_view agent_;
  std::string_view trimmed_path_;
  std::string with_subresource_;
  std::string_view resource_;
  mutable std::optional<std::string> with_group_;
};

}  // namespace kubefront::admit
