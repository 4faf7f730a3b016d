#include "proxy/observe/access_log.h"

#include <fmt/format.h>

#include "proxy/base/log_format.h"

namespace kubefront::observe {
namespace {

constexpr Duration kMaxWait = 1s;
constexpr size_t kMaxWaiting = 128;

// A byte more than the log takes, so that it marks the cut.
std::string bounded(std::string_view text) {
  return std::string(text.substr(0, log::kMaxValueBytes + 1));
}

std::string milliseconds_text(std::chrono::duration<double, std::milli> duration) {
  return fmt::format("{:.1f}", duration.count());
}

std::string_view impersonated_user_of(const http::Head& request) {
  std::optional<std::string_view> first;
  request.for_each([&](const http::Field& field) {
    if (!first && field.name == "impersonate-user") first = field.value;
  });
  return first.value_or("");
}

}  // namespace

void AccessLog::add(const request::RequestInfo& request, const Outcome& outcome, TimePoint now) {
  const request::Caller& caller = *request.caller;
  Line line{.principal = caller.principal(),
            .deadline = now + kMaxWait,
            .client = std::string(caller.ip()),
            .method = bounded(request.head.method()),
            .verb = std::string(to_string(request.kind.verb)),
            .resource = bounded(describe_resource(request.kind)),
            .status = std::to_string(outcome.status),
            .backend = outcome.backend,
            .duration_ms = milliseconds_text(now - request.received_at),
            .audit_id = bounded(request.head.get(http::Name::kAuditId)),
            .name_space = bounded(request.kind.name_space),
            .user_agent = bounded(request.head.get(http::Name::kUserAgent)),
            .impersonated_user = bounded(impersonated_user_of(request.head)),
            .request_bytes = std::to_string(outcome.request_bytes),
            .response_bytes = std::to_string(outcome.response_bytes),
            .certificate_sha256 =
                caller.presented() != nullptr ? tls::to_hex(caller.presented()->sha256) : "",
            .waited_for = outcome.waited_for,
            .wait_ms = milliseconds_text(outcome.waited),
            .attempts = std::to_string(outcome.attempts)};
  if (!expects_name(line) || waiting_.size() >= kMaxWaiting) return line.write();
  waiting_.push_back(std::move(line));
}

bool AccessLog::expects_name(const Line& line) {
  tokens_.recall(*line.principal);
  return config_.review_tokens && line.principal->is_accepted_token() &&
         line.principal->naming == request::Naming::kNotAsked;
}

void AccessLog::flush(TimePoint now) {
  for (; !waiting_.empty(); waiting_.pop_front()) {
    const Line& line = waiting_.front();
    if (expects_name(line) && now < line.deadline) return;
    line.write();
  }
}

void AccessLog::Line::write() const {
  log::access({{"client", client},
               {"user", principal->name()},
               {"method", method},
               {"verb", verb},
               {"resource", resource},
               {"status", status},
               {"backend", backend},
               {"duration_ms", duration_ms},
               {"audit_id", audit_id},
               {"namespace", name_space},
               {"user_agent", user_agent},
               {"claimed_user", principal->claimed_name()},
               {"impersonated_user", impersonated_user},
               {"request_bytes", request_bytes},
               {"response_bytes", response_bytes},
               {"certificate_sha256", certificate_sha256},
               {"waited_for", waited_for},
               {"wait_ms", wait_ms},
               {"attempts", attempts}});
}

}  // namespace kubefront::observe
