#include "proxy/server/load_shedder.h"

#include <gtest/gtest.h>

#include "tests/proxy/fakes.h"

namespace kubefront::server {
namespace {

constexpr size_t kKiB = 1024;

class Shedder : public testing::Test {
 protected:
  struct FakeWorker final : Session::Owner {
    explicit FakeWorker(Shedder& owner) : test(owner) {}

    net::Loop& loop() override { return test.clock_.loop(); }
    const config::Config& config() const override { return test.config_; }
    pipeline::Pipeline& pipeline() override { std::abort(); }
    MemoryBudget& memory() override { return shedder.memory(); }
    void terminate(std::unique_ptr<net::Transport> /*transport*/, PermitPtr /*permit*/) override {}
    void pass_through(Descriptor /*socket*/, PermitPtr /*permit*/) override {}
    void remove(Session& session) override { loop().dispose(sessions.take(session)); }

    Shedder& test;
    OwnerSet<Session> sessions;
    LoadShedder shedder{test.clock_.loop(), sessions, test.counts_, test.shared_};
  };

  class Client final : public Session {
   public:
    Client(FakeWorker& worker, Payer payer, std::string name)
        : Session(worker, worker.test.limiter_.admit({})),
          test_(worker.test),
          payer_(payer),
          name_(std::move(name)) {}

    MemoryAccount account{&worker_.memory()};
    MemoryCharge charge{account};

   private:
    void check_deadlines() override {}
    int fd() const override { return -1; }
    Usage usage() override {
      return {payer_, account.held(), account.is_flowing() ? account.held() : 0, 1,
              started_at_ + kTimeForAStep};
    }
    void close() override {
      test_.closed_ += name_;
      worker_.remove(*this);
    }

    Shedder& test_;
    Payer payer_;
    std::string name_;
  };

  Shedder() {
    log::configure({.level = log::Level::kError});
    shared_.memory.limit = 1024 * kKiB;
    use_workers(1);
  }
  ~Shedder() override {
    clock_.settle();
    for (FakeWorker& worker : workers_) {
      while (!worker.sessions.empty()) worker.sessions.take(worker.sessions.any());
    }
  }

  void use_workers(size_t count) {
    while (workers_.size() < count) workers_.emplace_back(*this);
  }

  Client& hold(Payer payer, const std::string& name, size_t bytes) {
    FakeWorker& worker = workers_[dealt_++ % workers_.size()];
    Client& client = worker.sessions.add(std::make_unique<Client>(worker, payer, name));
    client.charge.set(bytes);
    clock_.settle();
    return client;
  }

  void make_room() {
    workers_.front().shedder.make_room();
    clock_.settle();
  }

  // In order of name.
  std::string closed() {
    std::ranges::sort(closed_);
    return closed_;
  }

  fake::Clock clock_;
  config::Config config_;
  Counts counts_;
  ConnectionLimiter limiter_{config_, 1};
  LoadShedder::Shared shared_{limiter_};
  std::deque<FakeWorker> workers_;
  size_t dealt_ = 0;
  std::string closed_;
};

class AnyWorkersShedder : public Shedder, public testing::WithParamInterface<size_t> {
 protected:
  AnyWorkersShedder() { use_workers(GetParam()); }
};

INSTANTIATE_TEST_SUITE_P(Workers, AnyWorkersShedder, testing::Values(1, 4, 64));

TEST_P(AnyWorkersShedder, OneConnectionMayHoldMostOfTheLimit) {
  for (uint64_t node = 1; node <= 64; ++node) hold({node}, "n", kKiB);
  hold({100}, "L", 850 * kKiB);
  EXPECT_EQ(closed(), "");
}

TEST_P(AnyWorkersShedder, AnAccountCannotHideInManySmallPods) {
  hold({1}, "L", 300 * kKiB);
  for (uint64_t pod = 0; pod < 500; ++pod) {
    hold({2, pod}, "s", 2 * kKiB);
    ASSERT_FALSE(workers_.front().memory().is_exceeded());
  }
  EXPECT_EQ(closed_,
            std::string(counts_.of(config::kRefusals, config::Limit::kBufferedBytes), 's'));
  EXPECT_GT(closed_.size(), 100U);
}

TEST_P(AnyWorkersShedder, OnePodPaysBeforeItsSiblings) {
  for (uint64_t pod = 1; pod <= 10; ++pod) hold({1, pod}, "s", 40 * kKiB);
  for (int i = 0; i < 70; ++i) hold({1, 0}, "g", 10 * kKiB);
  EXPECT_EQ(closed().find('s'), std::string::npos);
  EXPECT_NE(closed(), "");
}

TEST_F(Shedder, OfOneClientsConnectionsThoseThatStandStillGoFirstAndThenTheOldest) {
  Client& download = hold({1}, "D", 600 * kKiB);
  download.charge.set(0);
  download.charge.set(600 * kKiB);
  hold({1}, "t", 4 * kKiB);
  for (const char* name : {"a", "b", "c", "d", "e"}) hold({1}, name, 100 * kKiB);
  EXPECT_EQ(closed(), "abc");

  for (int i = 0; i < 8; ++i) download.account.decay();
  hold({1}, "f", 300 * kKiB);
  EXPECT_EQ(closed(), "Dabc");
}

TEST_P(AnyWorkersShedder, RoomIsMadeOnlyAtTheCostOfAPartyThatHasMany) {
  for (uint64_t node = 1; node <= 100; ++node) hold({node}, "n", 0);
  for (uint64_t pod = 0; pod < 30; ++pod) hold({200, pod}, "p", 0);
  clock_.advance(1s);
  make_room();
  EXPECT_EQ(closed(), "");

  for (uint64_t pod = 30; pod < 60; ++pod) hold({200, pod}, "p", 0);
  clock_.advance(500ms);
  make_room();
  EXPECT_EQ(closed(), "") << "those that are new count for nothing yet";
  clock_.advance(500ms);
  make_room();
  EXPECT_EQ(closed(), std::string(11, 'p'));
}

TEST_F(Shedder, NewcomersWaitForAsLongAsRoomIsExpected) {
  config_.limits.connections = 1;
  hold({1}, "a", 0);
  const TimePoint full = clock_.now();
  EXPECT_TRUE(limiter_.is_making_room(full));
  limiter_.expect_room(full + 3s);
  EXPECT_TRUE(limiter_.is_making_room(full + 6s));
  EXPECT_FALSE(limiter_.is_making_room(full + 7s));
  EXPECT_EQ(limiter_.admit({}), nullptr);
}

}  // namespace
}  // namespace kubefront::server
