// Rules for tokens, whose owner only an apiserver can tell.

#include "tests/proxy/pipeline/policy_rig.h"

namespace kubefront::pipeline {
namespace {

class TokenRules : public OnAnyWorkers<PolicyRig> {
 protected:
  const std::string one_pod_ = kPods + "/a";
  const std::string watch_ = kPods + "?watch=1&resourceVersion=1";

  int status_of(const std::string& token) {
    const Request& request = send_token(token, one_pod_);
    pass(50ms);
    return request.status();
  }

  static std::string token_of(const fake::Stream& call) {
    return call.field("authorization").substr(7);
  }

  // As an apiserver whose webhook denies every SelfSubjectReview. A token is its user's name, and
  // `admin` may get any path.
  void deny_reviews() {
    network_.serve = [](fake::Stream& call) {
      if (is_review(call)) return call.respond(400, R"({"message":"admission webhook denied"})");
      if (call.target().ends_with("openid-configuration"))
        return call.respond(200, R"({"issuer":"local"})");
      if (!is_question(call)) return call.respond(200);
      if (token_of(call) == "admin") return call.respond(404);
      call.respond(403, R"({"message":"forbidden: User \")" + token_of(call) +
                            R"(\" cannot get path \"/kubefront/whoami\""})");
    };
  }

  bool is_in_doubt(size_t rule) {
    return pipeline_.rules()->rules().at(rule)->recent_doubt(clock_.now()) != nullptr;
  }
};

INSTANTIATE_TEST_SUITE_P(Workers, TokenRules, kWorkerCounts);

TEST_P(TokenRules, AnAccountsTokenThatWasNeverSeenIsBlockedWithNoApiserver) {
  learn_local_signer();
  const size_t before = calls();
  for (const char* match :
       {"user: 'system:serviceaccount:a:b'", "group: 'system:serviceaccounts:a'"}) {
    set_rules(std::string("- {block: true, match: {") + match + "}}");
    EXPECT_EQ(send_token(account_token()).status(), 403);
  }
  EXPECT_EQ(calls(), before);

  set_rules("- {block: true, match: {group: batch}}");
  send_token(account_token());
  EXPECT_FALSE(is_question(call()));
}

TEST_P(TokenRules, WithNoAnswerAtAllTheClaimOfABlockedAccountIsBelieved) {
  set_rules("- {block: true, match: {user: 'system:serviceaccount:a:b'}}");
  const Request& request = send_token(account_token());
  pass(9s);
  EXPECT_EQ(request.status(), 403);
}

TEST_P(TokenRules, AnotherClustersAccountIsNotTakenForItsNamesake) {
  learn_local_signer();
  network_.serve = [](fake::Stream& call) {
    is_review(call) ? name(call, "other:" + kAccount) : call.respond(200);
  };
  set_rules("- {block: true, match: {user: 'system:serviceaccount:a:b'}}");
  EXPECT_EQ(status_of(foreign_token("one")), 200);
  EXPECT_EQ(status_of(account_token("one")), 403);
  set_rules("- {block: true, match: {user: 'other:*'}}");
  EXPECT_EQ(status_of(foreign_token("two")), 403);
  EXPECT_EQ(status_of(account_token("two")), 200);
}

TEST_P(TokenRules, AnyOtherTokenIsNamedOnceBeforeABlockMayBePassed) {
  set_rules("- {block: true, match: {group: batch}}");
  const Request& first = send_token("opaque");
  const Request& second = send_token("opaque");
  ASSERT_EQ(calls(), 1U);
  name(call(), "carol", "batch");
  pass(20ms);
  EXPECT_EQ(first.status(), 403);
  EXPECT_EQ(second.status(), 403);

  send_token(account_token("oddly\tspelled"));
  name(call(), "dave", "staff");
  EXPECT_EQ(running().size(), 1U);
}

TEST_P(TokenRules, AWebhookThatDeniesReviewsHidesNobodyAndStopsNobodyElse) {
  deny_reviews();
  set_rules("- {block: true, match: {user: bob}}");
  EXPECT_EQ(status_of("bob"), 403);
  EXPECT_EQ(status_of("carol"), 200);
  EXPECT_EQ(status_of(account_token()), 200);
  set_rules("- {block: true, match: {user: 'system:serviceaccount:x:y'}}");
  EXPECT_EQ(status_of("admin"), 200);
  EXPECT_FALSE(is_in_doubt(0));
}

TEST_P(TokenRules, WhoCannotBeToldFromABlockedCallerIsRefusedAndToldWhy) {
  deny_reviews();
  for (const auto& [match, token] : {std::pair{"user: bob", "admin"}, {"group: batch", "carol"}}) {
    set_rules(std::string("- {block: true, match: {") + match + "}}");
    EXPECT_EQ(status_of(token), 429);
    EXPECT_NE(requests_.back().body.find("exclude selfsubjectreviews"), std::string::npos);
    EXPECT_TRUE(is_in_doubt(0));
  }

  network_.serve = [](fake::Stream& call) {
    is_review(call) ? name(call, "carol") : call.respond(200);
  };
  pass(15s);
  status_of("carol");
  EXPECT_EQ(status_of("carol"), 200);
}

TEST_P(TokenRules, AWebhookThatHangsDelaysOnlyATokensFirstRequest) {
  network_.serve = [](fake::Stream& call) {
    if (!is_review(call)) call.respond(is_question(call) ? 404 : 200);
  };
  set_rules("- {block: true, match: {user: 'system:serviceaccount:x:y'}}");
  const Request& first = send_token("admin", one_pod_);
  pass(4250ms);
  EXPECT_EQ(first.status(), 200);
  for (int i = 0; i < 5; ++i) {
    pass(10s);
    EXPECT_EQ(status_of("admin"), 200);
  }
}

TEST_P(TokenRules, WithNoReviewsOnlyServiceAccountsGetPastABlockByName) {
  config_.review_tokens = false;
  answer_at_once();
  set_rules("- {block: true, match: {user: bob}}");
  EXPECT_EQ(status_of(account_token()), 200);
  EXPECT_EQ(status_of("opaque"), 429);
  EXPECT_NE(requests_.back().body.find("`review_tokens` is off"), std::string::npos);
  EXPECT_EQ(questions(), 0U);
}

TEST_P(TokenRules, AnApiserverThatDoesNotKnowTheTokenOpensNoWayRound) {
  network_.serve = [](fake::Stream& call) {
    if (call.backend == 0) return call.respond(401);
    is_review(call) ? name(call, "bob") : call.respond(200);
  };
  set_rules("- {block: true, match: {user: bob}}");
  for (int i = 0; i < 30; ++i) EXPECT_EQ(status_of(std::to_string(i)), 403);
}

TEST_P(TokenRules, AFloodOfWrongTokensIsAnswered401AndHardlyMultiplied) {
  network_.serve = [](fake::Stream& call) { call.respond(401); };
  set_rules("- {block: true, match: {user: bob}}");
  for (int i = 0; i < 300; ++i) send_token(std::to_string(i), one_pod_);
  pass(50ms);
  EXPECT_EQ(std::ranges::count(requests_, 401, &Request::status), 300);
  EXPECT_EQ(calls(), questions());
  EXPECT_LE(calls(), 401U);
  EXPECT_EQ(shared_.admission.tokens.size(), 0U);
}

TEST_P(TokenRules, AWebSocketsTokenIsTrimmedAndAnOddOneIsRefused) {
  network_.serve = [](fake::Stream& call) {
    is_review(call) && token_of(call) == "bob" ? name(call, "bob") : call.respond(401);
  };
  set_rules("- {block: true, match: {user: bob}}");
  const auto status_for = [&](const std::string& base64, const std::string& protocol) {
    http::Head head;
    head.set_method("GET");
    head.set_target(watch_);
    head.upgrade = true;
    head.add("upgrade", protocol);
    head.add("sec-websocket-protocol", "base64url.bearer.authorization.k8s.io." + base64);
    Connection& client = connect();
    Request& request = requests_.emplace_back();
    request.owned = client.pipeline.open(client.client, request, std::move(head), true);
    pass(50ms);
    return request.status();
  };
  EXPECT_EQ(status_for("Ym9iCg", "WebSocket"), 403) << "bob\\n";
  EXPECT_EQ(status_for("Ym8KYg", "websocket"), 400) << "bo\\nb";
  EXPECT_EQ(status_for("Ym9i", "web\u017focket"), 400) << "Go folds that letter to s";
  EXPECT_FALSE(is_in_doubt(0));
}

TEST_P(TokenRules, AChangeOfGroupsIsFollowedWithinTwoMinutes) {
  std::string group = "staff";
  network_.serve = [&group](fake::Stream& call) {
    is_review(call) ? name(call, "carol", group) : call.answer(200);
  };
  set_rules("- {block: true, match: {group: batch}}");
  const Request& watch = send_token("watcher", watch_);
  Request& idle = send_token("idle", kPods + "/a/log");
  pass(1s);
  leave(idle);
  group = "batch";
  pass(55s);
  EXPECT_TRUE(watch.is_open());
  pass(10s);
  EXPECT_TRUE(watch.ended);
  pass(30s);
  EXPECT_EQ(status_of("idle"), 403);
  network_.serve = nullptr;
}

TEST_P(TokenRules, APerUserThrottleHoldsForNewTokens) {
  network_.serve = [](fake::Stream& call) {
    is_review(call) ? name(call, "carol") : call.answer(200);
  };
  set_rules("- {match: {verb: watch}, throttle: {concurrent: 2, per: user}}");
  for (int i = 0; i < 30; ++i) send_token(std::to_string(i), watch_);
  pass(2s);
  EXPECT_EQ(running().size(), 2U);
  EXPECT_EQ(std::ranges::count(requests_, 429, &Request::status), 28);
}

TEST_P(TokenRules, ARuleAddsNoLoadWhenFlowControlRejectsReviews) {
  network_.serve = [](fake::Stream& call) { call.respond(429, "", {{"retry-after", "1"}}); };
  set_rules("- {match: {user: 'system:serviceaccount:a:b'}, throttle: {rate: 5}}");
  for (int i = 0; i < 400; ++i) {
    send_token(account_token(), one_pod_);
    clock_.advance(10ms);
  }
  EXPECT_LE(calls(), 4 * 5 + 5 + 3U);
}

TEST_P(TokenRules, ATokenThatMightBeExemptIsAskedToRetryWhileItCannotBeNamed) {
  set_rules("- {match: {group: ops}, exempt: true}\n- {match: {}, block: true}");
  const Request& request = send_token("opaque");
  pass(9s);
  EXPECT_EQ(request.status(), 429);
  EXPECT_EQ(request.field("retry-after"), "1");
}

TEST_P(TokenRules, AReviewEndsWithItsRequestAndAnotherTakesOver) {
  set_rules("- {block: true, match: {user: carol}}");
  Request& first = send_token("opaque");
  const fake::Stream& review = call();
  const Request& second = send_token("opaque");
  leave(first);
  pass(20ms);
  EXPECT_TRUE(review.was_reset);
  name(call(), "carol");
  clock_.settle();
  EXPECT_EQ(second.status(), 403);
}

TEST_P(TokenRules, AnOpenWatchEndsWhenItsTokenIsBlockedOrCannotBeNamed) {
  const Request& blocked = send_token("opaque", watch_);
  call().answer(200);
  fake::Stream& review = call();
  const Request& unnamed = send_token("other", watch_);
  call().answer(200);
  set_rules("- {block: true, match: {user: carol}}");
  EXPECT_TRUE(blocked.is_open());
  name(review, "carol");
  pass(250ms);
  EXPECT_TRUE(blocked.ended);
  EXPECT_TRUE(unnamed.is_open());
  pass(9s);
  EXPECT_TRUE(unnamed.ended);
}

TEST_P(TokenRules, AForgedTokenGetsNoExemptionAndUsesNoneOfItsVictimsRate) {
  network_.serve = [](fake::Stream& call) {
    if (!token_of(call).ends_with("real")) return call.respond(401);
    is_review(call) ? name_account(call) : call.respond(200);
  };
  set_rules("- {match: {user: 'system:serviceaccount:a:b'}, throttle: {rate: 0.1}}");
  for (int i = 0; i < 5; ++i) EXPECT_EQ(status_of(account_token("forged")), 401);
  EXPECT_EQ(status_of(account_token("real")), 200);

  set_rules(
      "- {match: {user: 'system:serviceaccount:a:b'}, exempt: true}\n- {match: {}, block: true}");
  EXPECT_EQ(status_of(account_token("forged")), 403);
  EXPECT_EQ(status_of(account_token("also-real")), 200);
}

}  // namespace
}  // namespace kubefront::pipeline
