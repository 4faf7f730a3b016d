#pragma once

#include "proxy/naming/token_reviewer.h"

namespace kubefront::naming {

// A request's wait for the name of its token. It has the token reviewed, unless another request
// is doing so.
class AwaitedName final : public net::Disposable {
 public:
  enum class Outcome : uint8_t {
    kNamed,
    kRejected,     // the apiserver does not accept the token
    kNotAllowed,   // it will not say
    kUnavailable,  // no answer came
  };
  using Done = std::function<void(Outcome)>;

  // Calls `done` once, on a later turn.
  AwaitedName(TokenReviewer& reviewer, request::RequestInfo& request, Done done);
  ~AwaitedName() override { release(); }

  void release();

 private:
  void advance();
  void begin_review();
  void on_reviewed(int status, std::string_view body);
  net::Loop& loop() const { return reviewer_.cluster_.loop(); }

  TokenReviewer& reviewer_;
  request::RequestInfo& request_;
  const request::PrincipalPtr token_;
  Done done_;
  std::unique_ptr<Review> review_;
  net::Timer timer_;
  const TimePoint began_at_;
  uint64_t tried_ = 0;
  std::optional<Outcome> outcome_;
};

}  // namespace kubefront::naming
