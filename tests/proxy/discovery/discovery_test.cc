#include <fmt/format.h>
#include <gtest/gtest.h>

#include <condition_variable>
#include <fstream>

#include "files/error.h"
#include "files/text_file.h"
#include "proxy/discovery/backend_discovery.h"
#include "proxy/discovery/cache.h"
#include "proxy/discovery/discovery_state.h"
#include "proxy/discovery/endpoint_slice.h"
#include "tests/files/encodings.h"

// Real DNS and a real slice are in tests/e2e/test_discovery.py and tests/protocol/test_names.py.
namespace kubefront::discovery {
namespace {

using Backends = std::vector<FoundBackend>;

const files::HostPort kA{"127.0.1.1", 6443};
const files::HostPort kB{"127.0.1.2", 6443};
const files::HostPort kSix{"::1", 443};

FoundBackend unnamed(const files::HostPort& address) {
  return {address.to_string(), address};
}

FoundBackend listed(const files::HostPort& address) {
  return {address.to_string(), address, false};
}

Slice parse_items(std::string_view items) {
  return parse_slice_list(fmt::format(
      R"({{"kind":"EndpointSliceList","metadata":{{"resourceVersion":"7"}},"items":{}}})", items));
}

TEST(EndpointSlice, GivesTheReadyAddressesInOrder) {
  const Slice slice = parse_items(R"([{
      "ports": [{"name": "other", "port": 1}, {"name": "https", "port": 6443}],
      "endpoints": [{"addresses": ["127.0.1.2"], "conditions": {"ready": true}},
                    {"addresses": ["127.0.1.3"], "conditions": {"ready": false}},
                    {"addresses": ["a.example"]}, {"addresses": ["127.0.1.1"]},
                    {"addresses": ["127.0.1.1"]}]},
      {"ports": [{"port": 443}], "endpoints": [{"addresses": ["0:0::1"]}]}])");
  EXPECT_EQ(slice.addresses, (Addresses{kA, kB, kSix}));
  EXPECT_EQ(slice.version, "7");
}

TEST(EndpointSlice, MayBeEmpty) {
  for (const char* items :
       {"[]", "null", R"([{"ports": null, "endpoints": null}])",
        R"([{"ports": [{"port": 70000}], "endpoints": [{"addresses": ["127.0.1.1"]}]}])"}) {
    EXPECT_EQ(parse_items(items).addresses, Addresses{}) << items;
  }
}

TEST(EndpointSlice, RefusesOtherReplies) {
  for (const char* body :
       {"", "<html>", "[]", R"({"kind":"Status"})",
        R"({"kind":"EndpointSliceList","metadata":{"resourceVersion":"1&a"}})"}) {
    EXPECT_THROW(parse_slice_list(body), Error) << body;
  }
}

TEST(DiscoveryState, ANameIsOneBackendForEachAddressAndNoAddressRepeats) {
  DiscoveryState state{.seeds = {kA, {"cp", 6443}}};
  EXPECT_TRUE(state.awaits_lookup());
  EXPECT_EQ(state.backends(), Backends{unnamed(kA)});
  state.answers["cp"] = {kA.host, kB.host};
  EXPECT_FALSE(state.awaits_lookup());
  EXPECT_EQ(state.backends(), (Backends{unnamed(kA), {"cp:6443", kB}}));
}

TEST(DiscoveryState, SeedsStayUntilTheSliceIsConfirmedAndKeepTheirNames) {
  DiscoveryState state{{kA, {"cp", 6443}}, {{"cp", {kB.host}}}, {{kB, kSix}, false}};
  const Backends with_seeds{unnamed(kA), {"cp:6443", kB}, listed(kSix)};
  EXPECT_EQ(state.backends(), with_seeds);
  state.discovered.replaces_seeds = true;
  state.checks.ready = {kA};
  EXPECT_EQ(state.backends(), with_seeds);
  state.checks.ready = {kA, kSix};
  EXPECT_EQ(state.backends(), (Backends{{"cp:6443", kB}, listed(kSix)}));
}

TEST(Membership, AnUnlistedApiserverStaysWhileItIsReadyAndThroughARestart) {
  Membership membership;
  const Addresses both{kB, kA};
  TimePoint now;
  for (int hour = 0; hour < 3; ++hour) {
    EXPECT_EQ(membership.update(both, {kB}, {.ready = both}, now += 1h), both);
  }
  EXPECT_EQ(membership.update(both, {kB}, {.ready = {kB}}, now += 3min), both);
  EXPECT_EQ(membership.update(both, {kB}, {.ready = {kB}}, now += 1min), Addresses{kB});
}

TEST(Membership, NothingGoesOverTroubleWithTheApiOrAListWithNoApiserver) {
  Membership membership;
  const Addresses both{kB, kA};
  TimePoint now;
  membership.update(both, {kB}, {}, now);
  membership.restart_grace();
  EXPECT_EQ(membership.update(both, {kB}, {}, now += 1h), both);
  EXPECT_EQ(membership.update(both, {}, {}, now += 1h), both);
  EXPECT_EQ(membership.update(both, {kSix}, {.kubefronts = {kSix}}, now += 1h),
            (Addresses{kSix, kB, kA}));
}

TEST(Membership, AnUnlistedKubefrontGoesAtOnce) {
  EXPECT_EQ(Membership().update({kA, kB}, {kB}, {.kubefronts = {kA}}, {}), Addresses{kB});
}

class CacheTest : public testing::Test {
 protected:
  CacheTest() { std::filesystem::create_directories(folder_); }
  ~CacheTest() override { std::filesystem::remove_all(folder_); }

  const std::filesystem::path folder_ = fmt::format("{}discovery{}", testing::TempDir(), getpid());
  const std::filesystem::path path_ = folder_ / "backends.json";
};

TEST_F(CacheTest, KeepsItsFormat) {
  EXPECT_EQ(load_cache(path_), Addresses{});
  save_cache(path_, {kA, kSix});
  EXPECT_EQ(files::read_text(path_), R"({"kind": "KubefrontBackends", "version": 1, )"
                                     R"("backends": ["127.0.1.1:6443", "[::1]:443"]})"
                                     "\n");
  EXPECT_EQ(load_cache(path_), (Addresses{kA, kSix}));
}

TEST_F(CacheTest, ReadsOneThatAnEditorSaved) {
  for (const std::string& bytes :
       wide_encodings(u"{\r\n\t\"kind\": \"KubefrontBackends\", \"version\": 1,\r\n"
                      u"\t\"backends\": [\"127.0.1.1:6443\"]\r\n}\r\n")) {
    std::ofstream(path_) << bytes;
    EXPECT_EQ(load_cache(path_), Addresses{kA});
  }
}

TEST_F(CacheTest, ReplacesOneThatIsDamagedOrNewer) {
  for (const char* text : {R"({"kind": "KubefrontBackends", "vers)",
                           R"({"kind": "KubefrontBackends", "version": 2, "backends": []})",
                           R"({"kind": "KubefrontBackends", "version": 1, "backends": ["cp"]})"}) {
    std::ofstream(path_) << text;
    EXPECT_THROW(load_cache(path_), Error) << text;
    save_cache(path_, {kB});
    EXPECT_EQ(load_cache(path_), Addresses{kB});
  }
}

TEST_F(CacheTest, NeverOverwritesAnotherFile) {
  std::ofstream(path_) << "kind: Config\n";
  EXPECT_THROW(save_cache(path_, {kA}), Error);
  EXPECT_EQ(files::read_text(path_), "kind: Config\n");
}

class BackendDiscoveryTest : public CacheTest {
 protected:
  BackendDiscovery::Listener listener() {
    return [this](Found found) {
      const std::lock_guard lock(mutex_);
      reports_.push_back(std::move(found.backends));
      reported_.notify_one();
    };
  }

  Backends report(size_t index) {
    std::unique_lock lock(mutex_);
    reported_.wait_for(lock, std::chrono::minutes(1), [&] { return reports_.size() > index; });
    return reports_.at(index);
  }

 private:
  std::mutex mutex_;
  std::condition_variable reported_;
  std::vector<Backends> reports_;
};

TEST_F(BackendDiscoveryTest, ReportsAnEmptyListAndThenEachChange) {
  BackendDiscovery discovery({}, listener());
  EXPECT_EQ(report(0), Backends{});
  discovery.reconfigure({.backends = {kA}});
  EXPECT_EQ(report(1), Backends{unnamed(kA)});
  discovery.reconfigure({.backends = {kA}});
  discovery.reconfigure({.backends = {kB}});
  EXPECT_EQ(report(2), Backends{unnamed(kB)});
}

TEST_F(BackendDiscoveryTest, StartsFromTheSeedsAndTheCacheWhileThereIsNoKubeconfig) {
  save_cache(path_, {kB});
  BackendDiscovery discovery({.backends = {kA}, .discovery = {{folder_ / "absent", path_}}},
                             listener());
  EXPECT_EQ(report(0), (Backends{unnamed(kA), listed(kB)}));
  discovery.reconfigure({.backends = {kA}});
  EXPECT_EQ(report(1), Backends{unnamed(kA)});
}

}  // namespace
}  // namespace kubefront::discovery
