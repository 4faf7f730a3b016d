#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// What apiservers' replies mean, and replies of our own in their form.
namespace kubefront::kube {

// A JSON Status with the reason that Kubernetes gives this code.
std::string status_body(int code, std::string_view message);

// Whether a stopping apiserver turned the request away without running it.
bool is_shutdown_reply(int status, std::string_view retry_after, std::string_view body);

// What an apiserver could not do, although another may. It has not run the request.
enum class PartialFailure : uint8_t {
  kCredential,  // accept it
  kResource,    // read it: its cache lags or is filling, or its etcd or aggregated API is away
  kAnything,    // it is still starting
};
// Whether partial_failure() could say so, and the body is therefore worth waiting for.
bool may_be_partial_failure(int status);
// Only a read can get kResource.
std::optional<PartialFailure> partial_failure(int status, std::string_view body, bool is_read);

// The user as whom we ask the apiservers about themselves. It needs no rights.
inline constexpr const char* kProbeUser = "kubefront:probe";

enum class Readiness { kReady, kUnready, kStarting, kStopping, kProbeRefused };

struct ProbeVerdict {
  Readiness readiness = Readiness::kUnready;
  std::vector<std::string> failed_checks;
};
ProbeVerdict judge_probe(int status, std::string_view body);

// "v1.34.3" or "v1.34.3 (emulating 1.33)" from a /version body; empty if it is none.
std::string parse_version(std::string_view body);

// Whether only a request that has passed authentication gets such an answer.
bool follows_authentication(int status, std::string_view retry_after);

struct UserInfo {
  std::string name;
  std::vector<std::string> groups;
};
// From the answer to a SelfSubjectReview; nothing if it is none.
std::optional<UserInfo> parse_self_review(std::string_view body);
// The user whom an authorizer's 403 names; empty if that cannot be read exactly.
std::string parse_forbidden_user(std::string_view body);
// A string at the top of a JSON object, such as a Status's `message`; empty if there is none.
std::string parse_member(std::string_view body, const char* key);

}  // namespace kubefront::kube
