#include <random>
#include <set>

#include "tests/proxy/pipeline/sharing_rig.h"

// The same property on real apiservers is in tests/e2e/test_shared_watches.py.
namespace kubefront::pipeline {
namespace {

// Backends that each lag as they please, and clients that come, go, stall and lose their rights.
class RandomSharing : public testing::WithParamInterface<std::tuple<unsigned, size_t>>,
                      public Sharing {
 protected:
  RandomSharing() : Sharing(std::get<size_t>(GetParam())) {}

  struct Watcher {
    Request& request;
    std::string user;
    int start;
  };

  int pick(size_t count) { return static_cast<int>(random_() % count); }

  void serve(bool whole) {
    for (fake::Stream* stream : running()) {
      if (stream->handler == nullptr || (!whole && pick(3) == 0)) continue;
      if (!sent_.contains(stream) && revoked_.contains(stream->field("x-remote-user"))) {
        stream->answer(403);
        if (stream->handler != nullptr) stream->finish();
      } else if (!sent_.contains(stream)) {
        const std::string query = stream->target().substr(kPods.size() + 1);
        sent_[stream] = std::stoi(std::string(kube::query_value(query, "resourceVersion")->text()));
        stream->answer(200, kJson);
      } else if (int& sent = sent_[stream]; sent < version_) {
        const int first = sent + 1;
        sent = whole ? version_ : first + pick(static_cast<size_t>(version_ - sent));
        stream->write(changes(first, sent) + (pick(4) == 0 ? event("BOOKMARK", sent) : ""));
      }
    }
  }

  void act() {
    Watcher& some = watchers_[static_cast<size_t>(pick(watchers_.size()))];
    const std::vector<fake::Stream*> streams = running();
    switch (pick(12)) {
      case 0:
      case 1: return join();
      case 2: return some.request.is_open() ? leave(some.request) : void();
      case 3: some.request.unread = pick(3) == 0 ? size_t{1} << 20 : 0; return;
      case 4: return pick(3) == 0 ? void(revoked_.insert(some.user)) : void();
      case 5:
        return streams.empty() ? void()
                               : streams[static_cast<size_t>(pick(streams.size()))]->fail();
      case 6: return pass(250ms);
      default: version_ += pick(3);
    }
  }

  void join() {
    const std::string user = std::to_string(watchers_.size());
    const int start = std::max(1, version_ + 2 - pick(6));
    watchers_.push_back({send(connect_as(user), "GET", from(start, 3600)), user, start});
  }

  std::minstd_rand random_{std::get<unsigned>(GetParam())};
  std::deque<Watcher> watchers_;
  std::map<const fake::Stream*, int> sent_;
  std::set<std::string> revoked_;
  int version_ = 1;
};

TEST_P(RandomSharing, EveryClientGetsWhatItsOwnWatchWouldHave) {
  join();
  for (int step = 0; step < 500; ++step) {
    // The oldest is the likeliest leader.
    const auto oldest = std::ranges::find_if(requests_, &Request::is_open);
    if (step % 100 == 99 && oldest != requests_.end()) leave(*oldest);
    act();
    serve(false);
  }
  version_ += 5;
  for (int round = 0; round < 20; ++round) {
    serve(true);
    pass(250ms);
  }
  for (const Watcher& each : watchers_) {
    const std::string expected = changes(each.start + 1, version_);
    if (each.request.status() != 200 || each.request.was_reset || revoked_.contains(each.user)) {
      EXPECT_TRUE(expected.starts_with(each.request.body) || each.request.status() == 503)
          << each.user;
    } else {
      EXPECT_EQ(each.request.body, expected) << each.user;
      EXPECT_TRUE(each.request.is_open()) << each.user;
    }
  }
  EXPECT_GT(count(watch::kSharedEvents), 500U);
  EXPECT_GT(count(watch::kHandovers), 0U);
  EXPECT_GT(count(watch::kReadmissions), 0U);
}

INSTANTIATE_TEST_SUITE_P(SeedsAndWorkers, RandomSharing,
                         testing::Combine(testing::Range(1U, 7U), kWorkerCounts));

}  // namespace
}  // namespace kubefront::pipeline
