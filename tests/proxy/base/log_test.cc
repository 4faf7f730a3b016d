#include "proxy/base/log.h"

#include <fcntl.h>
#include <gtest/gtest.h>

#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <system_error>
#include <thread>

#include "proxy/base/descriptor.h"
#include "proxy/base/log_limiter.h"

namespace kubefront::log {
namespace {

void open_and_configure(const Options& options) {
  configure(options, open_access_log(options));
}

using namespace std::chrono_literals;
using namespace std::string_view_literals;

Line line_at_epoch(Format format) {
  return {format, std::chrono::system_clock::time_point(1500ms), Level::kInfo, "hello"};
}

std::string rendered(Format format, std::string_view value) {
  return line_at_epoch(format).add({{"key", value}}).finish();
}

std::string content_of(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

template <class Condition>
bool eventually(Condition holds) {
  for (int tries = 0; tries < 6000 && !holds(); ++tries) std::this_thread::sleep_for(10ms);
  return holds();
}

TEST(LogLine, HasOneShapeInEachFormat) {
  EXPECT_EQ(rendered(Format::kText, "a:1"), "1970-01-01T00:00:01.500Z info    hello key=a:1\n");
  EXPECT_EQ(rendered(Format::kJson, "a:1"),
            R"({"time":"1970-01-01T00:00:01.500Z","level":"info","message":"hello","key":"a:1"})"
            "\n");
}

TEST(LogLine, ValuesCannotForgeLinesOrFields) {
  struct Case {
    std::string_view value, text, json;
  };
  for (const auto& [value, text, json] :
       std::initializer_list<Case>{{"", "", ""},
                                   {"a b=c", "a b=c", "a b=c"},
                                   {"\"\\\r\n", R"(\"\\\u000d\n)", R"(\"\\\u000d\n)"},
                                   {"\0\x1b[2J"sv, R"(\u0000\u001b[2J)", R"(\u0000\u001b[2J)"},
                                   {"Zoë 李 😀", "Zoë 李 😀", "Zoë 李 😀"},
                                   {"\xc2\x9b\xe2\x80\xa8", R"(\u009b\u2028)", R"(\u009b\u2028)"},
                                   {"\xff\xe2\x80", R"(\xff\xe2\x80)", R"(\ufffd\ufffd\ufffd)"},
                                   {"\xe0\x80\x8a", R"(\xe0\x80\x8a)", R"(\ufffd\ufffd\ufffd)"},
                                   {"\xed\xa0\x80", R"(\xed\xa0\x80)", R"(\ufffd\ufffd\ufffd)"}}) {
    EXPECT_TRUE(rendered(Format::kText, value).ends_with("key=\"" + std::string(text) + "\"\n"))
        << text;
    EXPECT_TRUE(rendered(Format::kJson, value).ends_with(":\"" + std::string(json) + "\"}\n"))
        << json;
  }
}

TEST(LogLine, CutsHugeValues) {
  const std::string line = rendered(Format::kJson, std::string(1 << 20, 'x'));
  EXPECT_LT(line.size(), kMaxValueBytes + 100);
  EXPECT_TRUE(line.ends_with("x...\"}\n"));
}

TEST(LogLimiter, ReleasesTheNewestHeldLineWithACount) {
  Limiter limiter;
  const Limiter::Time start(1h);
  int written = 0;
  for (int i = 0; i < 100; ++i) {
    const Line line = line_at_epoch(Format::kText).add({{"n", std::to_string(i)}});
    if (limiter.admit("flapping", line, start)) ++written;
  }
  EXPECT_EQ(written, Limiter::kBurst);
  EXPECT_TRUE(limiter.admit("another", line_at_epoch(Format::kText), start));
  EXPECT_TRUE(limiter.release(start + 999ms).empty());
  const auto late = limiter.release(start + 1s);
  ASSERT_EQ(late.size(), 1U);
  EXPECT_TRUE(late[0].ends_with(" n=99 suppressed=79\n")) << late[0];
  EXPECT_FALSE(limiter.admit("flapping", line_at_epoch(Format::kText), start + 1s));
  EXPECT_EQ(limiter.release(Limiter::Time::max()).size(), 1U);
}

// Points stderr elsewhere for one test.
class Log : public testing::Test {
 protected:
  void SetUp() override {
    configure({});
    redirect_stderr(Descriptor(::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0600)));
  }
  void TearDown() override {
    configure({});
    flush();
    redirect_stderr(real_stderr_);
    for (const char* suffix : {"", ".access", ".old"}) std::filesystem::remove(path_ + suffix);
  }
  static void redirect_stderr(const Descriptor& file) { ::dup2(file.get(), STDERR_FILENO); }
  static bool gets(const std::string& path, const std::string& text) {
    return eventually([&] { return content_of(path).find(text) != std::string::npos; });
  }

  const std::string path_ = testing::TempDir() + "kubefront-log-" + std::to_string(::getpid());
  const Descriptor real_stderr_{::dup(STDERR_FILENO)};
};

TEST_F(Log, AFlappingBackendHidesNeitherAnotherNorItsOwnLastState) {
  for (int i = 0; i < 500; ++i) info("changed", {{"backend", "a"}, {"n", std::to_string(i)}});
  for (int i = 0; i < 2; ++i) info("changed", {{"backend", "b"}, {"n", std::to_string(i)}});
  debug("too detailed");
  EXPECT_TRUE(gets(path_, "backend=b n=0\n"));
  EXPECT_TRUE(gets(path_, "backend=b n=1\n"));
  EXPECT_TRUE(gets(path_, "backend=a n=499 suppressed="));
  EXPECT_EQ(content_of(path_).find("too detailed"), std::string::npos);
}

TEST_F(Log, AnUnreadOrClosedPipeCostsOnlyLines) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::pipe(ends.data()), 0);
  Descriptor reader(ends[0]);
  redirect_stderr(Descriptor(ends[1]));
  configure({.access = "stderr"});
  const uint64_t before = lost_lines();
  for (int i = 0; i < 2000; ++i) log::access({{"padding", std::string(1000, 'x')}});
  flush();
  const uint64_t while_unread = lost_lines();
  EXPECT_GT(while_unread, before);

  reader.close();  // SIGPIPE would end this test, were it not blocked on the writer thread
  EXPECT_TRUE(eventually([&] { return lost_lines() > while_unread; }));
}

TEST_F(Log, CountsEachLineThatAFullDiskRefuses) {
  open_and_configure({.access = "/dev/full"});
  const uint64_t before = lost_lines();
  for (int i = 0; i < 7; ++i) log::access({{"user", "alice"}});
  EXPECT_TRUE(eventually([&] { return lost_lines() == before + 7; }));
}

TEST_F(Log, ReopensTheAccessLogAndKeepsItWhenThatFails) {
  const std::string file = path_ + ".access";
  open_and_configure({.access = file});
  log::access({{"user", "first"}});
  ASSERT_TRUE(gets(file, "request user=first\n"));
  std::filesystem::rename(file, path_ + ".old");
  open_and_configure({.access = file});
  EXPECT_THROW(open_and_configure({.format = Format::kJson, .access = file + "/below"}),
               std::system_error);
  log::access({{"user", "second"}});
  EXPECT_TRUE(gets(file, "request user=second\n"));
  EXPECT_EQ(content_of(file).find("first"), std::string::npos);
}

}  // namespace
}  // namespace kubefront::log
