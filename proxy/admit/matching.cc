#include "proxy/admit/matching.h"

#include <algorithm>

#include "proxy/kube/url.h"
#include "proxy/request/bearer_token.h"

namespace kubefront::admit {
namespace {

using config::Match;
using config::MatchKey;

constexpr std::string_view kAnonymous = "system:anonymous";
constexpr std::string_view kUnauthenticated = "system:unauthenticated";
constexpr std::string_view kImpersonateUser = "impersonate-user";

bool fits_connection(const Match& match, const Who& who) {
  return match.allows_address(who.ip) &&
         (!match.has(MatchKey::kCertificate) ||
          std::ranges::any_of(who.certificate_digests, [&](const std::string& digest) {
            return match.allows(MatchKey::kCertificate, digest);
          }));
}

template <class Groups>
bool fits_name_and_groups(const Match& match, std::string_view name, const Groups& groups) {
  if (!match.allows(MatchKey::kUser, name)) return false;
  const bool is_anonymous = name == kAnonymous || std::ranges::count(groups, kUnauthenticated) > 0;
  return match.allows(MatchKey::kGroup, is_anonymous ? kUnauthenticated : "system:authenticated") ||
         std::ranges::any_of(
             groups, [&](std::string_view group) { return match.allows(MatchKey::kGroup, group); });
}

bool is_only_for_accounts(const Match& match) {
  const auto all_start_with = [&](MatchKey key, std::string_view start) {
    return match.has(key) && std::ranges::all_of(match[key], [&](const config::Pattern& pattern) {
             return pattern.prefix().starts_with(start);
           });
  };
  return all_start_with(MatchKey::kUser, request::kServiceAccountPrefix) ||
         all_start_with(MatchKey::kGroup, request::kServiceAccountsGroup);
}

// The apiserver's routes take `/api/v1/pods/` for `/api/v1/pods`.
std::string_view without_extra_slashes(std::string_view path) {
  while (path.starts_with("//")) path.remove_prefix(1);
  while (path.size() > 1 && path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

Who::Who(const request::Principal& sender, const request::PresentedCertificate* certificate,
         std::string_view address)
    : principal(sender),
      ip(address),
      claimed_groups(request::groups_implied_by(sender.claimed_name())) {
  if (certificate == nullptr) return;
  certificate_digests.push_back(tls::to_hex(certificate->sha256));
  if (certificate->twin) certificate_digests.push_back(tls::to_hex(*certificate->twin));
}

bool fits_user(const Match& match, std::string_view name, const std::vector<std::string>& groups) {
  return fits_name_and_groups(match, name, groups);
}

Fit fit_of(const Match& match, const Who& who) {
  using Kind = request::Principal::Kind;
  if (!fits_connection(match, who)) return Fit::kNo;
  if (!match.names_someone()) return Fit::kYes;

  const request::Principal& principal = who.principal;
  if (const request::UserPtr& user = principal.user) {
    if (fits_name_and_groups(match, user->name, user->groups)) return Fit::kYes;
    if (user->has_all_groups || !match.allows(MatchKey::kUser, user->name)) return Fit::kNo;
    return is_only_for_accounts(match) ? Fit::kUnlikely : Fit::kUnknown;
  }
  if (principal.kind == Kind::kAnonymous)
    return fits_user(match, kAnonymous, {}) ? Fit::kYes : Fit::kNo;
  if (principal.kind == Kind::kInvalidCertificate) return Fit::kNo;  // it gets a 401
  if (fits_user(match, principal.claim.user, who.claimed_groups)) return Fit::kClaimed;
  if (principal.is_local_account) return Fit::kNo;
  return is_only_for_accounts(match) && !principal.claim.is_obscure ? Fit::kUnlikely
                                                                    : Fit::kUnknown;
}

bool impersonates(const http::Head& head) {
  bool found = false;
  head.for_each([&](const http::Field& field) { found = found || field.name == kImpersonateUser; });
  return found;
}

bool fits_impersonated(const Match& match, const Who& who, const http::Head& head) {
  if (!match.names_someone() || !fits_connection(match, who)) return false;
  std::optional<std::string_view> user;
  std::vector<std::string> groups;
  head.for_each([&](const http::Field& field) {
    if (field.name == kImpersonateUser && !user) user = field.value;
    if (field.name == "impersonate-group") groups.emplace_back(field.value);
  });
  if (!user) return false;
  return fits_user(match, *user, groups.empty() ? request::groups_implied_by(*user) : groups);
}

What::What(const http::Head& head, const kube::RequestClass& kind)
    : kind_(kind),
      verb_(kube::authorized_verb(kind, head.method(), method_)),
      agent_(head.get(http::Name::kUserAgent)),
      trimmed_path_(without_extra_slashes(kind.path)),
      resource_(kind.resource) {
  if (kind.subresource.empty() || kind.resource_verb == kube::Verb::kConnect) return;
  resource_ = with_subresource_.append(kind.resource).append("/").append(kind.subresource);
}

bool What::fits(const Match& match) const {
  if (!match.allows(MatchKey::kVerb, verb_)) return false;
  if (match.has(MatchKey::kResource) || match.has(MatchKey::kApiGroup) ||
      match.has(MatchKey::kNamespace)) {
    if (!kind_.is_resource || !match.allows(MatchKey::kNamespace, kind_.name_space) ||
        !match.allows(MatchKey::kApiGroup, kind_.group.empty() ? "core" : kind_.group) ||
        !fits_resource(match)) {
      return false;
    }
  }
  return match.allows(MatchKey::kAgent, agent_) && (match.allows(MatchKey::kPath, kind_.path) ||
                                                    (trimmed_path_.size() != kind_.path.size() &&
                                                     match.allows(MatchKey::kPath, trimmed_path_)));
}

// As RBAC writes it, or with its group as `kubefront top` does.
bool What::fits_resource(const Match& match) const {
  if (match.allows(MatchKey::kResource, resource_)) return true;
  if (kind_.group.empty()) return false;
  if (!with_group_) with_group_ = kube::describe_resource(kind_);
  return std::ranges::any_of(match[MatchKey::kResource], [this](const config::Pattern& pattern) {
    return pattern.matches(*with_group_) && pattern.text().find('.') != std::string::npos;
  });
}

}  // namespace kubefront::admit
