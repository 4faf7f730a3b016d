#pragma once

#include <functional>
#include <list>

#include "proxy/peers/link.h"

namespace kubefront::peers {

struct Answer {
  Instance from;
  std::optional<Json> body;  // if there is none, `from.problem` says why
};
using Answers = std::vector<Answer>;

// The questions that we have put to other processes, until all have answered or the time is up.
class Questions {
 public:
  using Done = std::function<void(Answers)>;
  struct Addressee {
    Instance instance;
    Link* link = nullptr;  // null if it cannot be asked
  };

  explicit Questions(net::Loop& loop) : loop_(loop) {}

  // `done` may be called at once.
  void ask(const Json& question, Duration patience, std::vector<Addressee> addressees, Done done);
  // Throws std::exception if the message is malformed.
  void on_answer(const Link& link, const Json& message);
  // Its questions go to `other`, if the same instance has another link.
  void on_closed(const Link& link, Link* other, const std::string& cause);

  // The message that answers `asked`: with our own answer, and those of our old processes.
  static Json reply_to(const Json& asked, Json own, const Answers& of_old_processes);

 private:
  struct Round {
    Round(Questions& questions, Json asked, std::vector<Addressee> all, Done when_done);
    void on_timeout();

    Questions& owner;
    Json message;
    std::vector<Addressee> awaited;
    Answers answers;
    Done done;
    net::Timer deadline;
  };

  void finish_complete_rounds();

  net::Loop& loop_;
  std::list<Round> rounds_;
  uint64_t last_number_ = 0;
};

}  // namespace kubefront::peers
