#include "proxy/kube/watch_cursor.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "proxy/kube/url.h"

namespace kubefront::kube {
namespace {

using enum EventType;

constexpr const char* kWatchList =
    "sendInitialEvents=true&resourceVersionMatch=NotOlderThan&allowWatchBookmarks=true";

WatchEvent event(EventType type, std::string_view version) {
  return {.type = type, .version = version};
}

WatchEvent end_of_initial_events(std::string_view version) {
  return {.type = kBookmark, .version = version, .ends_initial_events = true};
}

// The query that continues a watch after these events, or "no".
std::string after(const std::string& query, std::initializer_list<WatchEvent> events,
                  std::string_view accept = "") {
  WatchCursor cursor("/?" + query, accept);
  for (const WatchEvent& each : events) cursor.advance(each);
  return cursor.can_resume() ? cursor.target_for("/?" + query, std::nullopt).substr(2) : "no";
}

std::string from(const std::string& version) {
  return "resourceVersion=" + version + "&allowWatchBookmarks=true";
}

TEST(WatchCursor, FollowsANamedVersionAtOnce) {
  EXPECT_EQ(after("resourceVersion=5", {}), from("5"));
  EXPECT_EQ(after("resourceVersion=5&allowWatchBookmarks=false", {}), from("5"));
  EXPECT_EQ(after("resourceVersion=5", {event(kAdded, "6"), event(kBookmark, "10")}), from("10"));
  EXPECT_EQ(after("resourceVersion=10", {event(kBookmark, "9")}), from("10"));
  EXPECT_EQ(after("a=%2c+&resource%56ersion=5&resourceVersion=1", {event(kAdded, "x&y\r")}),
            "a=%2c+&" + from("x%26y%0D"));
}

TEST(WatchCursor, AsksForTheEndOfTheOpeningEventsUntilToldNotTo) {
  for (const std::string query : {"watch=1", "resourceVersion=", "resourceVersion=0",
                                  "resourceVersion=%300", "resourceVersion=0&resourceVersion=5"}) {
    EXPECT_EQ(after(query, {}), query + "&allowWatchBookmarks=true");
    EXPECT_EQ(after(query, {}, "application/yaml"), query);
    EXPECT_EQ(after(query, {}, "application/json;as=Table;v=v1"), query);
    WatchCursor cursor("/?" + query, "");
    EXPECT_FALSE(cursor.follows_bookmarks());
    EXPECT_FALSE(cursor.stop_asking_for_snapshot_end(event(kAdded, "9")));
    EXPECT_TRUE(cursor.stop_asking_for_snapshot_end({.type = EventType::kError}));
    EXPECT_FALSE(cursor.stop_asking_for_snapshot_end({.type = EventType::kError}));
    EXPECT_EQ(cursor.target_for("/?" + query, std::nullopt), "/?" + query);
  }
  EXPECT_EQ(after(kWatchList, {}), kWatchList);
  EXPECT_EQ(after("", {event(kAdded, "9"), end_of_initial_events("10")}), from("10"));
}

TEST(WatchCursor, AsksForBookmarksOnlyIfItCanHideThem) {
  EXPECT_EQ(after("resourceVersion=5", {}, "application/vnd.kubernetes.protobuf, */*"), from("5"));
  const char* const yaml = "application/yaml,application/json;q=0.9";
  EXPECT_EQ(after("resourceVersion=5", {}, yaml), "resourceVersion=5");
  EXPECT_EQ(after("resourceVersion=5", {event(kAdded, "6")}, yaml), from("6"));
  EXPECT_TRUE(WatchCursor("/", "application/json;as=Table;v=v1,application/json").wants_table());
  EXPECT_FALSE(WatchCursor("/", "application/json;as=PartialObjectMetadata").wants_table());
}

TEST(WatchCursor, InitialEventsGiveNoPosition) {
  EXPECT_EQ(after("resourceVersion=0", {event(kAdded, "9"), event(kAdded, "3")}), "no");
  EXPECT_EQ(after("", {event(kAdded, "9"), event(kDeleted, "11"), event(kAdded, "12")}),
            from("12"));
  EXPECT_EQ(after(kWatchList, {event(kAdded, "9"), event(kBookmark, "9")}), "no");
  EXPECT_EQ(after(kWatchList + std::string("&resourceVersion=5"), {event(kAdded, "3")}), "no");
  EXPECT_EQ(after(kWatchList, {event(kAdded, "9"), end_of_initial_events("10")}),
            "allowWatchBookmarks=true&resourceVersion=10");
  const char* const from_now = "sendInitialEvents=false&resourceVersionMatch=NotOlderThan";
  EXPECT_EQ(after(from_now, {}), "no");
  EXPECT_EQ(after(from_now, {event(kAdded, "9")}), from("9"));
}

TEST(WatchCursor, GivesUpWhenUnsure) {
  const std::string query = "resourceVersion=5";
  const std::string endless(200, '1');
  for (const WatchEvent& unclear :
       {event(kUnreadable, ""), event(kModified, ""), event(kAdded, "0"), event(kAdded, endless)}) {
    EXPECT_EQ(after(query, {unclear}), "no");
    EXPECT_EQ(after(query, {unclear, event(kAdded, "7")}), from("7"));
  }
  EXPECT_EQ(after("", {event(kUnreadable, ""), event(kAdded, "7")}), "no");
  EXPECT_EQ(after(query, {event(kError, ""), event(kModified, "7")}), "no");
  for (const char* odd : {";a=b", "&timeoutSeconds=-1", "&timeoutSeconds=99999999999"}) {
    EXPECT_EQ(after(query + odd, {event(kModified, "7")}), "no") << odd;
  }
}

TEST(WatchCursor, ReplacesTheTimeoutAndNothingElse) {
  const char* const target = "/api/v1/pods?timeoutSeconds=300&timeout=5m&&watch";
  const WatchCursor cursor(target, "application/yaml");  // for which no bookmark is asked
  EXPECT_EQ(cursor.timeout_seconds(), 300);
  EXPECT_EQ(cursor.target_for(target, 300), target);
  EXPECT_EQ(cursor.target_for(target, 0), "/api/v1/pods?timeout=5m&watch&timeoutSeconds=1");
  EXPECT_EQ(WatchCursor("/?timeoutSeconds=0", "").timeout_seconds(), std::nullopt);
}

TEST(WatchCursor, IsSmall) {
  EXPECT_LE(sizeof(WatchCursor) + sizeof(WatchFramer), 2 * sizeof(std::string) + 40);
}

// An apiserver at version 20, whose later changes are numbered 21 to 40.
struct ModelServer {
  using Events = std::vector<std::pair<EventType, std::string>>;

  explicit ModelServer(std::mt19937& random) {
    for (int version = 11; version <= 20; ++version) {
      snapshot.emplace_back(kAdded, std::to_string(version));
    }
    std::shuffle(snapshot.begin(), snapshot.end(), random);
    for (int version = 21; version <= 40; ++version) {
      changes.emplace_back(static_cast<EventType>(random() % 4), std::to_string(version));
    }
  }

  Events watch(std::string_view target) const {
    take_until(target, '?');
    const std::optional<Unescaped> version = query_value(target, "resourceVersion");
    const bool bookmarks = query_flag(target, "allowWatchBookmarks").value_or(false);
    Events events = version ? Events() : snapshot;
    if (!version && bookmarks) events.emplace_back(kBookmark, "20");
    for (const auto& change : changes) {
      if (version && change.second <= version->text()) continue;
      if (bookmarks || change.first != kBookmark) events.push_back(change);
    }
    return events;
  }

  Events snapshot;
  Events changes;
};

TEST(WatchCursor, AResumedWatchEqualsAnUninterruptedOne) {
  size_t resumed = 0;
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937 random(seed);
    const ModelServer server(random);
    const std::string target =
        std::string("/?") + std::array{"watch=1", "resourceVersion=20", kWatchList}[seed % 3];
    WatchCursor cursor(target, "");
    ModelServer::Events seen;
    bool finished = false;
    for (; !finished && cursor.can_resume(); ++resumed) {
      const ModelServer::Events events = server.watch(cursor.target_for(target, std::nullopt));
      const size_t dies_after = random() % 20;
      finished = dies_after >= events.size();
      for (size_t i = 0; i < std::min(dies_after, events.size()); ++i) {
        const auto& [type, version] = events[i];
        cursor.advance({type, "", version, type == kBookmark && version == "20"});
        if (type != kBookmark || cursor.client_wants_bookmarks()) seen.push_back(events[i]);
      }
    }
    ModelServer::Events direct = server.watch(target);
    if (!finished) direct.resize(seen.size());
    ASSERT_EQ(seen, direct) << "seed " << seed;
  }
  EXPECT_GT(resumed, 600);
}

}  // namespace
}  // namespace kubefront::kube
