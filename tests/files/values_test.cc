#include "files/values.h"

#include "files/strings.h"
#include "tests/files/refusal.h"

namespace kubefront::files {
namespace {

using namespace std::chrono_literals;

template <class T>
using Cases = std::initializer_list<std::pair<const char*, T>>;

TEST(HostPort, ReadsEverySpelling) {
  for (const auto& [text, expected] :
       Cases<const char*>{{"cp1:6443", "cp1:6443"},
                          {" CP1.Example.com\t", "cp1.example.com:6443"},
                          {"https://cp1:8443/", "cp1:8443"},
                          {"HTTPS://cp1", "cp1:6443"},
                          {"cp_1.internal.", "cp_1.internal.:6443"},
                          {"10.0.0.1:1", "10.0.0.1:1"},
                          {"[::1]:443", "[::1]:443"},
                          {"[FD00:0::1]", "[fd00::1]:6443"},
                          {"::", "[::]:6443"},
                          {"fd00::1:2", "[fd00::1:2]:6443"},
                          {"https://[fd00::1]:65535/", "[fd00::1]:65535"}}) {
    EXPECT_EQ(parse_host_port(text).to_string(), expected);
  }
  EXPECT_EQ(parse_host_port("cp1", 443).port, 443);
}

TEST(HostPort, NamesWhatIsWrong) {
  for (const auto& test : Cases<const char*>{{"", "host is missing"},
                                             {":6443", "host is missing"},
                                             {"cp1:", "port"},
                                             {"cp1:0", "port"},
                                             {"cp1:65536", "port"},
                                             {"cp1:-1", "port"},
                                             {"cp1:64x", "port"},
                                             {"6443", "not an IPv4"},
                                             {"10.0.0.256", "not an IPv4"},
                                             {"010.0.0.1", "not an IPv4"},
                                             {"10.0.1", "not an IPv4"},
                                             {"cp1,cp2", "one address"},
                                             {"https://cp1/api", "path"},
                                             {"tcp://cp1", "https://"},
                                             {"me@cp1", "letters"},
                                             {"a..b", "malformed"},
                                             {"[::1", "[ADDRESS]:PORT"},
                                             {"[cp1]:1", "not an IPv6"},
                                             {"fe80::1%eth0", "not an IPv6"},
                                             {"fd00::1:6443", "[fd00::1]:6443"},
                                             {"fd00::1:16000", "[fd00::1]:16000"}}) {
    EXPECT_TRUE(refuses(test.second, [&] { parse_host_port(test.first); })) << test.first;
  }
}

TEST(Duration, ReadsUnitsAndSums) {
  for (const auto& [text, expected] : Cases<std::chrono::milliseconds>{{"0", 0ms},
                                                                       {"500ms", 500ms},
                                                                       {"1m30s", 90s},
                                                                       {"1m 30s", 90s},
                                                                       {"1.5s", 1500ms},
                                                                       {"10 S", 10s},
                                                                       {"2min", 120s},
                                                                       {"8760h", 8760h},
                                                                       {"30d", 720h},
                                                                       {"1y", 8760h}}) {
    EXPECT_EQ(parse_duration(text), expected) << text;
    EXPECT_EQ(parse_duration(format_duration(expected)), expected) << text;
  }
  for (const char* text : {"", "30", "1m30", "s", "-1s", "1,5s", "1..5s", "1e3s", "5us"}) {
    EXPECT_TRUE(refuses("such as 500ms", [&] { parse_duration(text); })) << text;
  }
  EXPECT_TRUE(refuses("months", [] { parse_duration("6M"); }));
  EXPECT_TRUE(refuses("too long", [] { parse_duration("99999999999999999999h"); }));
  EXPECT_TRUE(refuses("less than 1ms", [] { parse_duration("0.2ms"); }));
}

TEST(Numbers, ReadCountsSizesAndFlags) {
  for (const char* text : {"5000", "5,000", "5_000", " 05000 "}) EXPECT_EQ(parse_count(text), 5000);
  for (const char* text : {"", "-1", "1.5", "1,5", "5.000", "0x10", "99999999999999999999"}) {
    EXPECT_TRUE(refuses("whole number", [&] { parse_count(text); })) << text;
  }
  for (const auto& [text, expected] : Cases<uint64_t>{{"65536", 65536},
                                                      {"65,536", 65536},
                                                      {"64KiB", 65536},
                                                      {"64 ki", 65536},
                                                      {"64kB", 64000},
                                                      {"1.5Mi", 1572864},
                                                      {"2GiB", 2147483648},
                                                      {"0", 0}}) {
    EXPECT_EQ(parse_size(text), expected) << text;
  }
  for (const char* text : {"", "KiB", "1,500MiB", "65.536", "1KiB2", "-1", "9999999999GiB"}) {
    EXPECT_TRUE(refuses("not a size", [&] { parse_size(text); })) << text;
  }
  EXPECT_TRUE(parse_bool("Yes"));
  EXPECT_FALSE(parse_bool("FALSE"));
  EXPECT_TRUE(refuses("neither", [] { parse_bool("maybe"); }));
}

TEST(Cidr, HoldsOnlyItsOwnAddresses) {
  const Cidr network = parse_cidr("10.1.130.7/17");
  EXPECT_EQ(network, parse_cidr("10.1.128.0/17"));
  EXPECT_TRUE(network.contains("10.1.255.255"));
  EXPECT_TRUE(network.contains("::ffff:10.1.128.0"));
  EXPECT_FALSE(network.contains("10.1.127.255"));
  EXPECT_FALSE(network.contains("cp1"));
  EXPECT_FALSE(parse_cidr("0.0.0.0/0").contains("fd00::1"));
  EXPECT_TRUE(parse_cidr("fd00::/8").contains("fdff::1"));
  EXPECT_FALSE(parse_cidr("10.0.0.1").contains("10.0.0.0"));
  for (const char* text : {"", "10.0.0.0/", "10.0.0.0/33", "::/129", "10.0/8", "cp1"}) {
    EXPECT_TRUE(refuses("such as 10.0.0.0/24", [&] { parse_cidr(text); })) << text;
  }
}

TEST(Quote, KeepsAMessageOnOneShortLine) {
  EXPECT_EQ(quote("a\n\x1b"), "\"a\\x0a\\x1b\"");
  EXPECT_LT(quote(std::string(5000, '\x80')).size(), 100);
}

}  // namespace
}  // namespace kubefront::files
