#include "proxy/net/loop.h"

#include <gtest/gtest.h>

#include <list>

namespace kubefront::net {
namespace {

struct Alarm {
  Alarm(Loop& loop, std::string& record, char letter)
      : fired(record), name(letter), timer(loop, Callback::to<&Alarm::ring>(this)) {}

  void ring() {
    fired += name;
    if (repeats) timer.start(0s);
  }

  std::string& fired;
  char name;
  Timer timer;
  bool repeats = false;
};

TEST(Timer, WakesTheLoopInOrderOfDeadlinesAndNeverEarly) {
  Loop loop;
  std::string fired;
  Alarm stopped(loop, fired, 's');
  Alarm late(loop, fired, 'l');
  Alarm early(loop, fired, 'e');
  const TimePoint start = loop.now();
  stopped.timer.start(1ms);
  late.timer.start(2ms);
  early.timer.start(10ms);
  late.timer.start(20ms);
  stopped.timer.stop();
  while (fired.size() < 2) loop.run_one_turn();
  EXPECT_EQ(fired, "el");
  EXPECT_GE(Clock::now() - start, 20ms);
}

TEST(Timer, StartedAfterSlowWorkOutsideATurnGetsItsFullDelay) {
  TimePoint time;
  Loop loop([&] { return time; });
  std::string fired;
  Alarm before(loop, fired, 'b');
  Alarm after(loop, fired, 'a');
  before.timer.start(1s);
  time += 10s;
  after.timer.start(6s);
  time += 5s;
  loop.run_one_turn();
  EXPECT_EQ(fired, "b");
  time += 1s;
  loop.run_one_turn();
  EXPECT_EQ(fired, "ba");
}

TEST(Timer, ThatRestartsItselfCannotHoldATurn) {
  Loop loop;
  std::string fired;
  Alarm alarm(loop, fired, 'a');
  alarm.repeats = true;
  alarm.timer.start(0s);
  while (fired.empty()) loop.run_one_turn();
  EXPECT_EQ(fired, "a");
}

TEST(Loop, RunsBatchedTasksOverSeveralTurnsWithoutWaiting) {
  struct Counter {
    void add() { ++count; }
    size_t count = 0;
  } counter;
  Loop loop;
  std::list<Task> tasks;
  for (int i = 0; i < 100; ++i) {
    loop.defer_in_batches(tasks.emplace_back(Callback::to<&Counter::add>(&counter)));
  }
  tasks.pop_back();
  loop.run_one_turn();
  EXPECT_GT(counter.count, 0);
  EXPECT_LT(counter.count, 50);
  for (int turn = 0; turn < 99 && counter.count < 99; ++turn) loop.run_one_turn();
  EXPECT_EQ(counter.count, 99);
}

}  // namespace
}  // namespace kubefront::net
