#include "proxy/supervisor/caller_survey.h"

namespace kubefront::supervisor {

void CallerSurvey::ask(observe::Grouping grouping, Receive receive) {
  auto question = std::ranges::find(waiting_, grouping, &Question::grouping);
  if (question == waiting_.end()) question = waiting_.insert(waiting_.end(), {grouping});
  question->receivers.push_back(std::move(receive));
  if (!busy_) run_next();
}

void CallerSurvey::run_next() {
  busy_ = !waiting_.empty();
  if (!busy_) return;
  const Question question = std::move(waiting_.front());
  waiting_.pop_front();
  workers_.gather_callers(question.grouping, [this, question, began = loop_.now()](
                                                 const server::WorkerPool::SnapshotPtr& snapshot) {
    // A busy worker answers late, and that is no reason to leave an operator waiting.
    rested_.start(std::min<Duration>(9 * (loop_.now() - began), 500ms));
    for (const Receive& receive : question.receivers) receive(snapshot);
  });
}

}  // namespace kubefront::supervisor
