#include "proxy/server/load_shedder.h"

#include <gtest/gtest.h>

#include "tests/proxy/fakes.h"

namespace kubefront::server {
namespace {

constexpr size_t kKiB = 1024;

class Shedder : public testing::Test, private Session::Owner {
 protected:
  class Holder final : public Session {
   public:
    Holder(Shedder& test, ClientId client, std::string name)
        : Session(test, test.limiter_.admit({})),
          test_(test),
          client_(client),
          name_(std::move(name)) {}

    MemoryAccount account{&worker_.memory()};
    MemoryCharge charge{account};

   private:
    void check_deadlines() override {}
    int fd() const override { return -1; }
    Usage usage() override {
      return {client_, account.held(), account.is_flowing(), 1, started_at_ + kTimeForAStep};
    }
    void close() override {
      test_.closed_ += name_;
      worker_.remove(*this);
    }

    Shedder& test_;
    ClientId client_;
    std::string name_;
  };

  Shedder() {
    log::configure({.level = log::Level::kError});
    config_.limits.buffered_bytes = 1024 * kKiB;
  }
  ~Shedder() override {
    clock_.settle();
    while (!sessions_.empty()) sessions_.take(sessions_.any());
  }

  Holder& hold(ClientId client, const std::string& name, size_t bytes) {
    Holder& holder = sessions_.add(std::make_unique<Holder>(*this, client, name));
    holder.charge.set(bytes);
    clock_.settle();
    return holder;
  }

  fake::Clock clock_;
  config::Config config_;
  config::Refusals refusals_;
  ConnectionLimiter limiter_{config_, 1};
  OwnerSet<Session> sessions_;
  LoadShedder shedder_{clock_.loop(), sessions_, config_.limits, refusals_};
  std::string closed_;

 private:
  net::Loop& loop() override { return clock_.loop(); }
  const config::Config& config() const override { return config_; }
  pipeline::Pipeline& pipeline() override { std::abort(); }
  MemoryBudget& memory() override { return shedder_.memory(); }
  void terminate(std::unique_ptr<net::Transport> /*transport*/, PermitPtr /*permit*/) override {}
  void pass_through(Descriptor /*socket*/, PermitPtr /*permit*/) override {}
  void remove(Session& session) override { clock_.loop().dispose(sessions_.take(session)); }
};

TEST_F(Shedder, AClientCannotHideInManySmallConnections) {
  hold(1, "L", 300 * kKiB);
  for (int i = 0; i < 1000; ++i) {
    hold(2, "s", 2 * kKiB);
    ASSERT_FALSE(shedder_.memory().is_exceeded());
  }
  EXPECT_EQ(closed_, std::string(closed_.size(), 's'));
  EXPECT_EQ(refusals_[config::Limit::kBufferedBytes], closed_.size());
}

TEST_F(Shedder, OfOneClientsConnectionsThoseThatStandStillGoFirstAndThenTheOldest) {
  Holder& download = hold(1, "D", 600 * kKiB);
  download.charge.set(0);
  download.charge.set(600 * kKiB);
  hold(1, "t", 4 * kKiB);
  for (const char* name : {"a", "b", "c", "d", "e"}) hold(1, name, 100 * kKiB);
  EXPECT_EQ(closed_, "abc");

  for (int i = 0; i < 8; ++i) download.account.decay();
  hold(1, "f", 300 * kKiB);
  EXPECT_EQ(closed_, "abcD");
}

TEST_F(Shedder, RoomIsMadeOnlyAtTheCostOfAClientThatHasMany) {
  for (ClientId node = 1; node <= 100; ++node) hold(node, "n", 0);
  for (int i = 0; i < 30; ++i) hold(request::kUnproven, "o", 0);
  clock_.advance(1s);
  EXPECT_FALSE(shedder_.make_room());
  EXPECT_EQ(closed_, "");

  for (int i = 0; i < 30; ++i) hold(request::kUnproven, "y", 0);
  clock_.advance(500ms);
  EXPECT_TRUE(shedder_.make_room());
  EXPECT_EQ(closed_, "") << "those that are new count for nothing yet";
  clock_.advance(500ms);
  shedder_.make_room();
  EXPECT_EQ(closed_, std::string(11, 'o'));
}

TEST_F(Shedder, NewcomersWaitForAsLongAsRoomIsExpected) {
  config_.limits.connections = 1;
  hold(1, "a", 0);
  const TimePoint full = clock_.now();
  EXPECT_TRUE(limiter_.is_making_room(full));
  limiter_.expect_room(full + 3s);
  EXPECT_TRUE(limiter_.is_making_room(full + 6s));
  EXPECT_FALSE(limiter_.is_making_room(full + 7s));
  EXPECT_EQ(limiter_.admit({}), nullptr);
}

}  // namespace
}  // namespace kubefront::server
