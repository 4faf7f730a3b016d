#include "proxy/kube/replies.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "proxy/kube/url.h"

namespace kubefront::kube {
namespace {

using Json = nlohmann::ordered_json;

// What we keep of a backend's own words is bounded, since it goes into logs and status pages.
constexpr size_t kMaxFailedChecks = 64;
constexpr size_t kMaxNameBytes = 100;

std::string_view reason_for(int code) {
  switch (code) {
    case 401: return "Unauthorized";
    case 403: return "Forbidden";
    case 404: return "NotFound";
    case 405: return "MethodNotAllowed";
    case 406: return "NotAcceptable";
    case 408:
    case 504: return "Timeout";
    case 409: return "Conflict";
    case 410: return "Gone";
    case 413:
    case 414:
    case 431: return "RequestEntityTooLarge";
    case 415: return "UnsupportedMediaType";
    case 422: return "Invalid";
    case 429: return "TooManyRequests";
    case 503: return "ServiceUnavailable";
    default: return code >= 500 ? "InternalError" : "BadRequest";
  }
}

Json parse_json(std::string_view body) {
  return Json::parse(body, nullptr, /*allow_exceptions=*/false);
}

std::string text_of(const Json& object, const char* key) {
  const auto member = object.find(key);
  return member != object.end() && member->is_string() ? member->get<std::string>() : "";
}

// Whole messages are compared, because an admission webhook's refusal can quote any text.
bool says_shutting_down(int status, std::string_view body) {
  constexpr size_t kLongestReply = 1024;
  if (body.size() > kLongestReply) return false;
  if (status == 429) {
    if (body.ends_with('\n')) body.remove_suffix(1);
    return body == "The apiserver is shutting down, please try again later.";
  }
  if (status != 503) return false;
  const Json reply = parse_json(body);
  return text_of(reply, "kind") == "Status" &&
         text_of(reply, "message") == "apiserver is shutting down";
}

bool fails_only_at_start(std::string_view check) {
  return check.starts_with("poststarthook/") || check == "informer-sync" ||
         check == "autoregister-completion";
}

// Distributions add to the minor version, as in "34+".
std::string major_minor(const Json& version, const char* major_key, const char* minor_key) {
  const std::string minor = text_of(version, minor_key);
  return text_of(version, major_key) + "." + minor.substr(0, minor.find_first_not_of("0123456789"));
}

}  // namespace

std::string status_body(int code, std::string_view message) {
  const Json status{{"kind", "Status"},    {"apiVersion", "v1"}, {"metadata", Json::object()},
                    {"status", "Failure"}, {"message", message}, {"reason", reason_for(code)},
                    {"code", code}};
  return status.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

bool is_shutdown_reply(int status, std::string_view retry_after, std::string_view body) {
  return retry_after == (status == 429 ? "5" : "1") && says_shutting_down(status, body);
}

bool may_be_partial_failure(int status) {
  return status == 401 || status == 429 || status == 500 || status == 503 || status == 504;
}

// Admission webhooks see no reads, so none can have put these words there.
std::optional<PartialFailure> partial_failure(int status, std::string_view body, bool is_read) {
  constexpr size_t kLongestReply = 4096;
  body = body.substr(0, kLongestReply);
  // The text is the same in JSON, protobuf and CBOR.
  const auto says = [body](std::string_view text) {
    return body.find(text) != std::string_view::npos;
  };
  if (status == 401) {
    return is_read || !says("admission webhook") ? std::optional(PartialFailure::kCredential)
                                                 : std::nullopt;
  }
  if (!is_read) return std::nullopt;
  if (status == 503 && says("before all known HTTP paths have been installed"))
    return PartialFailure::kAnything;
  const bool lacks_resource =
      (status == 504 && says("Too large resource version")) ||
      ((status == 429 || status == 503) && says("storage is (re)initializing")) ||
      (status == 503 && says("error trying to reach service")) ||
      (status == 500 && says("etcdserver: "));
  return lacks_resource ? std::optional(PartialFailure::kResource) : std::nullopt;
}

ProbeVerdict judge_probe(int status, std::string_view body) {
  if (status >= 200 && status < 300) return {Readiness::kReady, {}};
  if (status == 401 || status == 403) return {Readiness::kProbeRefused, {}};
  if (says_shutting_down(status, body)) return {Readiness::kStopping, {"shutdown"}};

  ProbeVerdict verdict;
  while (!body.empty()) {
    std::string_view line = take_until(body, '\n');
    if (!line.starts_with("[-]")) continue;
    const std::string_view check = take_until(line, ' ').substr(3, kMaxNameBytes);
    if (check == "shutdown") verdict.readiness = Readiness::kStopping;
    if (fails_only_at_start(check) && verdict.readiness != Readiness::kStopping) {
      verdict.readiness = Readiness::kStarting;
    }
    if (verdict.failed_checks.size() < kMaxFailedChecks) verdict.failed_checks.emplace_back(check);
  }
  return verdict;
}

std::string parse_version(std::string_view body) {
  constexpr size_t kLongestReply = 16384;
  const Json reply = parse_json(body.substr(0, kLongestReply));
  std::string version = text_of(reply, "gitVersion");
  const std::string emulated = major_minor(reply, "emulationMajor", "emulationMinor");
  if (!version.empty() && emulated != "." && emulated != major_minor(reply, "major", "minor")) {
    version += " (emulating " + emulated + ")";
  }
  return version.size() <= kMaxNameBytes ? version : "";
}

// Others can come sooner: Go's server answers 400 and 431, a path that cannot be classified gets
// 500, a slow authenticator 504, and a stopping apiserver sends its 429 with Retry-After: 5.
bool follows_authentication(int status, std::string_view retry_after) {
  constexpr std::array kStatuses{101, 403, 404, 405, 406, 409, 410, 415, 422};
  return status / 100 == 2 || std::ranges::count(kStatuses, status) > 0 ||
         (status == 429 && retry_after != "5");
}

std::optional<UserInfo> parse_self_review(std::string_view body) {
  try {
    const Json review = Json::parse(body);
    const Json& user = review.at("status").at("userInfo");
    UserInfo info{user.at("username"), user.value("groups", std::vector<std::string>())};
    if (!info.name.empty()) return info;
    return std::nullopt;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::string parse_forbidden_user(std::string_view body) {
  constexpr std::string_view kStart = "forbidden: User \"";
  const std::string message = parse_member(body, "message");
  if (!message.starts_with(kStart)) return "";
  std::string_view rest = std::string_view{message}.substr(kStart.size());
  const std::string_view name = take_until(rest, '"');
  // The apiserver has escaped the name both as Go and as HTML do.
  const bool is_exact = name.find_first_of("\\&") == std::string_view::npos;
  return is_exact && rest.starts_with(" cannot ") ? std::string(name) : "";
}

std::string parse_member(std::string_view body, const char* key) {
  return text_of(parse_json(body), key);
}

}  // namespace kubefront::kube
