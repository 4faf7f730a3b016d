#include "proxy/watch/readmission.h"

namespace kubefront::watch {

Readmission::Readmission(const ResumableWatch& watch, Done done)
    : watch_(watch),
      done_(std::move(done)),
      attempt_(watch.route(), *this),
      timeout_(watch.route().cluster().loop(), Callback::to<&Readmission::give_up>(this)) {
  watch.route().cluster().pacer().enqueue(*this, route::Urgency::kReadmission);
}

void Readmission::on_turn() {
  route::Route& route = attempt_.route();
  // We vouch for a certificate ourselves, so no apiserver would notice that it has lapsed.
  if (!route.request().caller->is_unchanged()) return give_up();
  upstream::Host* host = route.pick_follow_up(0, std::nullopt, route.cluster().loop().now());
  if (host == nullptr) return finish(Outcome::kNotAsked);
  timeout_.start(route.cluster().config().timeouts.watch_resume / 2);
  attempt_.begin(*host);
}

void Readmission::on_stream() {
  attempt_.send_head(watch_.cursor().target_for(attempt_.route().request().head.target(), 1));
}

// "Too old" follows authorization too, and the follower's events do not come from here.
void Readmission::on_response_head(http::Head& head, bool /*end*/) {
  finish(head.status == 200 || head.status == 410 ? Outcome::kAdmitted : Outcome::kNotAdmitted);
}

void Readmission::on_eviction(upstream::MoveReason /*reason*/) {
  if (!attempt_.host()->status().usable) finish(Outcome::kNotAsked);
}

void Readmission::finish(Outcome outcome) {
  const unsigned slot = attempt_.host() != nullptr ? attempt_.host()->slot() : 0;
  cancel();
  done_(outcome, slot);
}

void Readmission::cancel() {
  Paced::unlink();
  timeout_.stop();
  attempt_.cancel();
}

}  // namespace kubefront::watch
