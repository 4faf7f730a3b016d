#include "proxy/pipeline/open_requests.h"

#include <utility>

#include "proxy/pipeline/client_request.h"

namespace kubefront::pipeline {

OpenRequests::OpenRequests(net::Loop& loop)
    : loop_(loop), reconsider_soon_(Callback::to<&OpenRequests::reconsider_some>(this)) {}

OpenRequests::~OpenRequests() = default;

void OpenRequests::add(ClientRequest& request) {
  const request::RequestInfo& info = request.info();
  const bool is_settled =
      !info.is_long_running() || admit::Reviewer::is_settled(*info.caller->principal());
  request.ListHook<ClientRequest>::unlink();
  (is_settled ? settled_ : unsettled_).push_back(request);
}

void OpenRequests::reconsider_all(std::function<void()> done) {
  to_reconsider_.splice(to_reconsider_.end(), settled_);
  to_reconsider_.splice(to_reconsider_.end(), unsettled_);
  when_reconsidered_.push_back(std::move(done));
  // This puts it behind the passthrough connections, which are judged in batches.
  reconsider_soon_.unlink();
  loop_.defer_in_batches(reconsider_soon_);
}

void OpenRequests::reconsider_some() {
  constexpr Duration kTimePerTurn = 2ms;
  for (const TimePoint end = Clock::now() + kTimePerTurn; !to_reconsider_.empty();) {
    if (Clock::now() >= end) return loop_.defer_to_next_turn(reconsider_soon_);
    ClientRequest& next = to_reconsider_.front();
    add(next);
    next.reconsider();
  }
  for (const auto& done : std::exchange(when_reconsidered_, {})) done();
}

// A pod may open its watches and then send nothing for minutes, so they take the spare turns.
void OpenRequests::follow_tokens() {
  constexpr size_t kMaxPerSweep = 256;
  IntrusiveList<ClientRequest> due;
  due.swap(unsettled_);
  for (size_t i = 0; i < kMaxPerSweep && !due.empty(); ++i) {
    ClientRequest& next = due.front();
    if (!next.follow_token()) break;
    if (next.ListHook<ClientRequest>::is_linked()) add(next);
  }
  unsettled_.splice(unsettled_.begin(), due);
}

void OpenRequests::visit_each(const std::function<void(ClientRequest&)>& visit) {
  for (auto* list : {&settled_, &unsettled_, &to_reconsider_}) kubefront::visit_each(*list, visit);
}

}  // namespace kubefront::pipeline
