#include "proxy/observe/request_record.h"

#include <utility>

namespace kubefront::observe {

RequestRecord::RequestRecord(const request::RequestInfo& request, TrafficBuffer& traffic,
                             AccessLog* log)
    : request_(request),
      traffic_(traffic),
      for_log_(log != nullptr ? std::make_unique<ForLog>(ForLog{*log}) : nullptr),
      hash_(TrafficBuffer::hash_of(request)),
      reported_at_(request.received_at) {}

void RequestRecord::note_start() {
  ++traffic(request_.received_at).requests;
}

void RequestRecord::note_sent_to(std::string_view backend, TimePoint now) {
  if (!std::exchange(in_apiserver_, true)) reported_at_ = now;
  if (!for_log_) return;
  for_log_->outcome.backend = backend;
  ++for_log_->outcome.attempts;
}

// The apiserver's time ends with the head, since the rest goes at the client's pace.
void RequestRecord::note_status(int status, TimePoint now) {
  if (status >= 400) ++traffic(now).errors;
  report(now);
  in_apiserver_ = false;
  if (for_log_) for_log_->outcome.status = status;
}

void RequestRecord::count_bytes(size_t from_client, size_t to_client, TimePoint now) {
  // A report costs a tenth of what a watch event does, so a trickle is reported seldom.
  constexpr size_t kWorthReporting = 64 * size_t{1024};
  unreported_bytes_ += from_client + to_client;
  if (unreported_bytes_ >= kWorthReporting || now - reported_at_ >= 4s) report(now);
  if (!for_log_) return;
  for_log_->outcome.request_bytes += from_client;
  for_log_->outcome.response_bytes += to_client;
}

void RequestRecord::note_wait(std::string causes, Duration total) {
  if (!for_log_) return;
  for_log_->outcome.waited_for = std::move(causes);
  for_log_->outcome.waited = total;
}

void RequestRecord::note_end(TimePoint now) {
  report(now);
  if (for_log_) for_log_->log.add(request_, for_log_->outcome, now);
}

void RequestRecord::report(TimePoint now) {
  const TimePoint since = std::exchange(reported_at_, now);
  if (!in_apiserver_ && unreported_bytes_ == 0) return;
  Traffic& sum = traffic(now);
  sum.bytes += std::exchange(unreported_bytes_, 0);
  if (in_apiserver_) sum.apiserver_time += now - since;
}

}  // namespace kubefront::observe
