#include "proxy/peers/questions.h"

#include <algorithm>

namespace kubefront::peers {

Questions::Round::Round(Questions& questions, Json asked, std::vector<Addressee> all,
                        Done when_done)
    : owner(questions),
      message(std::move(asked)),
      done(std::move(when_done)),
      deadline(questions.loop_, Callback::to<&Round::on_timeout>(this)) {
  for (Addressee& each : all) {
    each.link != nullptr ? awaited.push_back(std::move(each))
                         : answers.push_back({std::move(each.instance)});
  }
}

void Questions::Round::on_timeout() {
  for (Addressee& late : std::exchange(awaited, {})) {
    late.instance.problem = "it did not answer in time";
    answers.push_back({std::move(late.instance)});
  }
  owner.finish_complete_rounds();
}

void Questions::ask(const Json& question, Duration patience, std::vector<Addressee> addressees,
                    Done done) {
  const Json message{{"type", "question"},
                     {"number", ++last_number_},
                     {"patience", patience / 1ms},
                     {"question", question}};
  Round& round = rounds_.emplace_back(*this, message, std::move(addressees), std::move(done));
  for (const Addressee& each : round.awaited) each.link->send(message);
  round.deadline.start(patience);
  finish_complete_rounds();
}

Json Questions::reply_to(const Json& asked, Json own, const Answers& of_old_processes) {
  Json old = Json::array();
  for (const Answer& each : of_old_processes) {
    old.push_back({{"name", each.from.name}, {"problem", each.from.problem}});
    if (each.body) old.back()["body"] = *each.body;
  }
  return {{"type", "answer"},
          {"number", asked.at("number")},
          {"body", std::move(own)},
          {"old_processes", std::move(old)}};
}

void Questions::on_answer(const Link& link, const Json& message) {
  const auto round = std::ranges::find_if(rounds_, [&](const Round& each) {
    return each.message.at("number") == message.at("number");
  });
  if (round == rounds_.end()) return;
  const auto asked = std::ranges::find(round->awaited, &link, &Addressee::link);
  if (asked == round->awaited.end()) return;

  Answers answers{{asked->instance, message.at("body")}};
  for (const Json& old : message.at("old_processes").get_ref<const Json::array_t&>()) {
    answers.push_back({{old.at("name"), asked->instance.address, true, true, old.at("problem")}});
    if (old.contains("body")) answers.back().body = old.at("body");
  }
  std::ranges::move(answers, std::back_inserter(round->answers));
  round->awaited.erase(asked);
  finish_complete_rounds();
}

void Questions::on_closed(const Link& link, Link* other, const std::string& cause) {
  for (Round& round : rounds_) {
    const auto asked = std::ranges::find(round.awaited, &link, &Addressee::link);
    if (asked == round.awaited.end()) continue;
    if (other != nullptr) {
      asked->link = other;
      other->send(round.message);
      continue;
    }
    // An old process that has ended has nothing left to report.
    if (!asked->instance.is_old_process) {
      asked->instance.is_linked = false;
      asked->instance.problem = cause;
      round.answers.push_back({asked->instance});
    }
    round.awaited.erase(asked);
  }
  finish_complete_rounds();
}

// One at a time, since `done` may ask again.
void Questions::finish_complete_rounds() {
  const auto is_complete = [](const Round& round) { return round.awaited.empty(); };
  for (auto round = std::ranges::find_if(rounds_, is_complete); round != rounds_.end();
       round = std::ranges::find_if(rounds_, is_complete)) {
    const Done done = std::move(round->done);
    Answers answers = std::move(round->answers);
    rounds_.erase(round);
    std::ranges::stable_sort(answers, {}, [](const Answer& each) { return each.from.address; });
    done(std::move(answers));
  }
}

}  // namespace kubefront::peers
