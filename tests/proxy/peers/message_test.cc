#include "proxy/peers/message.h"

#include <gtest/gtest.h>

namespace kubefront::peers {
namespace {

constexpr int64_t kOurClock = 1'800'000'000'000;
constexpr int64_t kFiveMinutes = 300'000;

class Reading : public testing::Test {
 protected:
  // Both are times since the link was made. The sender's clock is five minutes ahead.
  int64_t shift_of_message(Duration sent, Duration received) {
    int64_t found = 0;
    reader_.feed(
        to_line({{"type", "beat"}}, TimePoint(77h) + sent, kOurClock + kFiveMinutes + sent / 1ms),
        TimePoint(5h) + received, kOurClock + received / 1ms, [&](const Json&, int64_t shift) {
          found = shift;
          return true;
        });
    return found;
  }

  MessageReader reader_;
};

TEST_F(Reading, AMessageThatLayInABufferDoesNotPassForALaterOne) {
  EXPECT_EQ(shift_of_message(0s, 0s), -kFiveMinutes);
  EXPECT_NEAR(static_cast<double>(shift_of_message(1s, 5s)), -kFiveMinutes, 10);
}

TEST_F(Reading, ASlowFirstMessageIsCorrectedByAQuickOne) {
  EXPECT_EQ(shift_of_message(0s, 2s), -kFiveMinutes + 2000);
  EXPECT_EQ(shift_of_message(3s, 3s), -kFiveMinutes);
}

TEST_F(Reading, SplitsAnywhere) {
  const std::string bytes =
      to_line({{"text", "a\n\\\"[[[[[[[[[[[[[[[[[[[["}}, {}, 0) + to_line({{"text", "b"}}, {}, 0);
  std::vector<std::string> texts;
  for (const char& byte : bytes) {
    reader_.feed({&byte, 1}, {}, 0, [&](const Json& message, int64_t) {
      texts.push_back(message.at("text"));
      return true;
    });
  }
  EXPECT_EQ(texts, (std::vector<std::string>{"a\n\\\"[[[[[[[[[[[[[[[[[[[[", "b"}));
}

TEST_F(Reading, RefusesWhatWouldExhaustTheStackOrOverflow) {
  const auto any = [](const Json&, int64_t) { return true; };
  EXPECT_ANY_THROW(reader_.feed(std::string(1'000'000, '[') + '\n', {}, 0, any));
  EXPECT_ANY_THROW(MessageReader().feed("{\"steady\": 1e300, \"clock\": 0}\n", {}, 0, any));
}

}  // namespace
}  // namespace kubefront::peers
