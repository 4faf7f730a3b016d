#include <fmt/format.h>
#include <gtest/gtest.h>

#include <condition_variable>
#include <fstream>

#include "files/error.h"
#include "files/text_file.h"
#include "proxy/discovery/cache.h"
#include "proxy/discovery/endpoint_slice.h"
#include "proxy/discovery/finder.h"
#include "proxy/discovery/knowledge.h"

// Real DNS and a real slice are in tests/e2e/test_discovery.py and tests/protocol/test_names.py.
namespace kubefront::discovery {
namespace {

using Addresses = std::vector<files::HostPort>;
using Backends = std::vector<FoundBackend>;

const files::HostPort kA{"127.0.1.1", 6443};
const files::HostPort kB{"127.0.1.2", 6443};
const files::HostPort kSix{"::1", 443};

FoundBackend unnamed(const files::HostPort& address) {
  return {address.to_string(), address};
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

TEST(Knowledge, ANameIsOneBackendForEachAddressAndNoAddressRepeats) {
  Knowledge knowledge{.seeds = {kA, {"cp", 6443}}};
  EXPECT_TRUE(knowledge.awaits_lookup());
  EXPECT_EQ(knowledge.backends(), Backends{unnamed(kA)});
  knowledge.answers["cp"] = {kA.host, kB.host};
  EXPECT_FALSE(knowledge.awaits_lookup());
  EXPECT_EQ(knowledge.backends(), (Backends{unnamed(kA), {"cp:6443", kB}}));
}

TEST(Knowledge, SeedsStayUntilTheSliceIsConfirmedAndKeepTheirNames) {
  Knowledge knowledge{{kA, {"cp", 6443}}, {{"cp", {kB.host}}}, {{kB, kSix}, false}};
  EXPECT_EQ(knowledge.backends(), (Backends{unnamed(kA), {"cp:6443", kB}, unnamed(kSix)}));
  knowledge.discovered.replaces_seeds = true;
  EXPECT_EQ(knowledge.backends(), (Backends{{"cp:6443", kB}, unnamed(kSix)}));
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

class FinderTest : public CacheTest {
 protected:
  Finder::Listener listener() {
    return [this](Backends backends) {
      const std::lock_guard lock(mutex_);
      reports_.push_back(std::move(backends));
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

TEST_F(FinderTest, ReportsAnEmptyListAndThenEachChange) {
  Finder finder({}, listener());
  EXPECT_EQ(report(0), Backends{});
  finder.reconfigure({.backends = {kA}});
  EXPECT_EQ(report(1), Backends{unnamed(kA)});
  finder.reconfigure({.backends = {kA}});
  finder.reconfigure({.backends = {kB}});
  EXPECT_EQ(report(2), Backends{unnamed(kB)});
}

TEST_F(FinderTest, StartsFromTheSeedsAndTheCacheWhileThereIsNoKubeconfig) {
  save_cache(path_, {kB});
  Finder finder({.backends = {kA}, .discovery = {{folder_ / "absent", path_}}}, listener());
  EXPECT_EQ(report(0), (Backends{unnamed(kA), unnamed(kB)}));
  finder.reconfigure({.backends = {kA}});
  EXPECT_EQ(report(1), Backends{unnamed(kA)});
}

}  // namespace
}  // namespace kubefront::discovery
