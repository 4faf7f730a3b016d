#include "tests/proxy/pipeline/rig.h"

namespace kubefront::pipeline {
namespace {

using admit::ReviewResult;
using observe::Grouping;

// A JWT that says it is bob's.
const std::string kToken = "e30.eyJzdWIiOiJib2IifQ.c2ln";

class Naming : public Rig {
 protected:
  Naming() { config_.review_tokens = true; }

  Request& send_token(const std::string& token = kToken, const std::string& target = kPods) {
    return send(pod_, "GET", target, {{"authorization", "Bearer " + token}});
  }
  void use_token(int status, const std::string& token = kToken) {
    send_token(token);
    call().respond(status);
    while (status == 401 && requests_.back().status() == 0) call().respond(status);
  }
  size_t reviews() {
    clock_.settle();
    return static_cast<size_t>(std::ranges::count_if(network_.calls, is_review));
  }
  static bool is_review(const fake::Stream& call) {
    return call.target().ends_with("/selfsubjectreviews");
  }
  static void name(fake::Stream& review, const std::string& user) {
    review.respond(201, R"({"status":{"userInfo":{"groups":["g"],"username":")" + user + "\"}}}");
  }

  struct Row : observe::Traffic {
    double per_second = 0;
  };
  // By "USER" or "USER~CLAIM".
  std::map<std::string, Row> users() {
    pipeline_.flush_traffic();
    observe::CallerSnapshot snapshot = shared_.callers.snapshot(Grouping::kUser, clock_.now());
    pipeline_.add_open_requests(snapshot);
    std::map<std::string, Row> rows;
    for (const auto& caller : snapshot.callers()) {
      const auto [user, claim] = observe::SourceKeys::name_in(caller.key);
      rows[std::string(user) + (claim.empty() ? "" : "~") + std::string(claim)] = {
          caller.row->total, caller.requests};
    }
    return rows;
  }

  Connection& pod_ = connect();
};

TEST_F(Naming, ATokenIsReviewedOnceAndAfterItsRequestHasBeenAnswered) {
  const Request& first =
      send(pod_, "GET", kPods, {{"authorization", "Bearer " + kToken}, {"impersonate-user", "x"}});
  EXPECT_EQ(reviews(), 0U);
  call().respond(403);
  EXPECT_TRUE(first.ended);
  ASSERT_EQ(reviews(), 1U);
  fake::Stream& review = call();
  EXPECT_EQ(review.field("authorization"), "Bearer " + kToken);
  EXPECT_EQ(review.field("impersonate-user"), "");
  EXPECT_EQ(review.credential, upstream::Credential::kNone);
  EXPECT_FALSE(review.multiplexed);

  use_token(200);
  name(review, "carol");
  send(connect(), "GET", kPods, {{"authorization", "bearer " + kToken}});
  call().respond(200);
  EXPECT_EQ(reviews(), 1U);
  ASSERT_EQ(users().size(), 1U);
  EXPECT_EQ(users()["carol"].requests, 3U);
  EXPECT_EQ(users()["carol"].errors, 1U);
}

TEST_F(Naming, AForgedTokenIsNeverReviewedNorCountedAsItsVictims) {
  use_token(200, "real");
  name(call(), "bob");
  for (const int status : {401, 400, 431, 503}) use_token(status);
  EXPECT_EQ(reviews(), 1U);
  EXPECT_EQ(users()["bob"].requests, 1U);
  EXPECT_EQ(users()["(token)~bob"].requests, 4U);
}

TEST_F(Naming, A401EndsTheNameButNotForAnOpenWatch) {
  send_token(kToken, kPods + "?watch=1");
  call().answer(200);
  name(call(), "carol");
  use_token(401);
  EXPECT_EQ(shared_.admission.tokens.size(), 0U);
  use_token(401);
  EXPECT_EQ(users()["carol"].open_watches, 1U);
  EXPECT_EQ(users()["(token)~carol"].errors, 2U);
}

TEST_F(Naming, ACertificateOutranksAToken) {
  get(kPods, {{"authorization", "Bearer " + kToken}});
  call().respond(200);
  EXPECT_EQ(reviews(), 0U);
  EXPECT_EQ(users()["alice"].requests, 1U);
}

TEST_F(Naming, TheKeyTurnsReviewsOff) {
  config_.review_tokens = false;
  use_token(200);
  EXPECT_EQ(reviews(), 0U);
  EXPECT_EQ(users()["(token)~bob"].requests, 1U);
}

TEST_F(Naming, AFailedReviewIsRepeatedSoonAndARefusedOneLate) {
  use_token(200);
  pass(8250ms);  // neither it nor the question that follows is answered
  use_token(200);
  EXPECT_EQ(reviews(), 1U);
  pass(2s);
  use_token(200);
  ASSERT_EQ(reviews(), 2U);
  call().respond(403);
  call().respond(404);

  clock_.turn_after(9min);
  use_token(200);
  EXPECT_EQ(reviews(), 2U);
  clock_.turn_after(1min);
  use_token(200);
  ASSERT_EQ(reviews(), 3U);
  call().respond(201, R"({"status":{"userInfo":{"username":7}}})");
  call().respond(403);
  EXPECT_EQ(count(admit::kReviews, ReviewResult::kFailed), 1U);
  EXPECT_EQ(count(admit::kReviews, ReviewResult::kRefused), 2U);
  EXPECT_EQ(users().count("(token)~bob"), 1U);
}

TEST_F(Naming, ReviewsArePacedAndReachWatchesThatSendNothingMore) {
  network_.serve = [](fake::Stream& call) {
    is_review(call) ? name(call, "agent") : call.answer(200);
  };
  for (int i = 0; i < 200; ++i) {
    send(connect(nullptr, "10.0.1." + std::to_string(i)), "GET",
         kPods + "?watch=1&resourceVersion=1", {{"authorization", "Bearer " + std::to_string(i)}});
    clock_.settle();
  }
  EXPECT_EQ(reviews(), 50U);
  pass(1s);
  EXPECT_LE(reviews(), 101U);
  pass(4s);
  EXPECT_EQ(reviews(), 200U);
  EXPECT_EQ(users()["agent"].open_watches, 200U);
}

TEST_F(Naming, AFloodShowsAtItsRateWithinASecondAndFadesInTen) {
  pass(1min);
  for (int i = 0; i < 100; ++i) {
    get();
    pass(10ms);
    call().respond(200, "12345");
  }
  const Row alice = users()["alice"];
  EXPECT_NEAR(alice.per_second, 100, 15);
  EXPECT_EQ(alice.bytes, 500U);
  EXPECT_NEAR(std::chrono::duration<double>(alice.apiserver_time).count(), 1, 0.05);
  pass(10s);
  EXPECT_EQ(users()["alice"].per_second, 0);
  pass(5min + 5s);
  EXPECT_TRUE(users().empty());
}

TEST_F(Naming, RequestsThatNoBackendAnswersShowAtOnce) {
  for (int i = 0; i < 5; ++i) get();
  EXPECT_EQ(users()["alice"].requests, 5U);
  EXPECT_EQ(users()["alice"].open_requests, 5U);
}

TEST_F(Naming, AWriteOfUnknownFateTellsTheAuditIdThatTheBackendGot) {
  const Request& write = post();
  const std::string id = call().field("audit-id");
  call().fail();
  EXPECT_EQ(write.status(), 502);
  EXPECT_EQ(write.field("audit-id"), id);
  EXPECT_FALSE(id.empty());
}

}  // namespace
}  // namespace kubefront::pipeline
