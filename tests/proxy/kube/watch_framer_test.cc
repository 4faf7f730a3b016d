#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "tests/proxy/kube/collector.h"

namespace kubefront::kube {
namespace {

using enum EventType;
using Json = nlohmann::ordered_json;

constexpr size_t kNoCap = SIZE_MAX;

// See record.py.
std::string recorded(const std::string& name) {
  std::ifstream file(KUBEFRONT_SOURCE_DIR "/tests/proxy/kube/recorded/" + name, std::ios::binary);
  EXPECT_TRUE(file) << name;
  return (std::ostringstream() << file.rdbuf()).str();
}

WatchEncoding encoding_of(std::string_view name) {
  return name.ends_with(".pb") ? WatchEncoding::kProtobuf : WatchEncoding::kJson;
}

std::vector<Collected> events_of(std::string_view body,
                                 WatchEncoding encoding = WatchEncoding::kJson,
                                 size_t cap = kNoCap) {
  Collector collector;
  WatchFramer(encoding, cap).feed(body, collector);
  return collector.events;
}

// One word for each event: its type's initial and its version, or E and the code. A bookmark
// appears only if it ends the initial events, since the others come as timing has it.
std::string outline(const std::string& name) {
  std::string words;
  for (const Collected& event : events_of(recorded(name), encoding_of(name))) {
    if (event.type == kBookmark && !event.ends_initial_events && !event.version.empty()) continue;
    words += "AMDBE?"[static_cast<size_t>(event.type)];
    words += (event.type == kError ? std::to_string(event.error_code) : event.version) + " ";
  }
  return words;
}

TEST(WatchFramer, ReadsCborAsAnotherEncoderWritesIt) {
  const Json decoy = {{"metadata", {{"resourceVersion", "7"}}},
                      {"n", {-70000, 1.5, nullptr, true}}};
  const Json marked = {{"annotations", {{"k8s.io/initial-events-end", "true"}}},
                       {"resourceVersion", "9"}};
  std::string body;
  for (const Json& event :
       std::vector<Json>{{{"type", "ADDED"},
                          {"object",
                           {{"spec", decoy},
                            {"text", std::string(70000, 'x')},
                            {"metadata", {{"resourceVersion", "8"}}}}}},
                         {{"object", {{"metadata", marked}}}, {"type", "BOOKMARK"}},
                         {{"type", "ERROR"}, {"object", {{"code", 410}}}}}) {
    body += "\xd9\xd9\xf7";
    Json::to_cbor(event, body);
  }
  Collector bytewise;
  WatchFramer framer(WatchEncoding::kCbor, kNoCap);
  for (const char& byte : body) framer.feed({&byte, 1}, bytewise);
  const std::vector<Collected> events = events_of(body, WatchEncoding::kCbor);
  ASSERT_EQ(events.size(), 3U);
  EXPECT_EQ(events, bytewise.events);
  EXPECT_EQ(events[0].version + events[1].version, "89");
  EXPECT_TRUE(events[1].ends_initial_events);
  EXPECT_EQ(events[2].error_code, 410);
}

TEST(WatchFramer, HoldsNothingBackOfCborThatItCannotFollow) {
  Collector collector;
  WatchFramer framer(WatchEncoding::kCbor, kNoCap);
  for (const char* piece : {"\xa1\x41", "k\x9f\x01", "\x02"}) framer.feed(piece, collector);
  EXPECT_EQ(collector.forwarded, "\xa1\x41k\x9f\x01\x02");
}

TEST(WatchFramer, ReadsWhatARealApiserverSent) {
  std::array<int, 4> written{};
  std::istringstream versions(recorded("versions.txt"));
  for (int& version : written) versions >> version;
  const auto word = [](char type, int version) { return type + std::to_string(version) + " "; };
  const std::string live =
      word('A', written[0]) + word('M', written[1]) + word('D', written[1] + 1);
  const std::string initial = word('A', written[0] - 1) + word('B', written[0] - 1) + live;

  for (const char* name : {"live.json", "live.pb", "live-pretty.json", "live-table.json",
                           "live-metadata.json", "live-metadata.pb", "live-legacy.json"}) {
    EXPECT_EQ(outline(name), live) << name;
  }
  for (const char* name :
       {"initial.json", "initial.pb", "initial-table.json", "initial-metadata.pb"}) {
    EXPECT_EQ(outline(name), initial) << name;
  }
  EXPECT_EQ(outline("custom.json"), word('A', written[2]) + word('M', written[3]));
  EXPECT_EQ(outline("expired.json"), "E410 ");
  EXPECT_EQ(outline("expired.pb"), "E410 ");
}

TEST(WatchFramer, GivesTheSameEventsWhereverTheBodyIsCut) {
  for (const char* name : {"initial.json", "initial.pb"}) {
    const std::string body = recorded(name);
    for (const size_t cap : {kNoCap, size_t{300}, size_t{2}}) {
      const std::vector<Collected> expected = events_of(body, encoding_of(name), cap);
      Collector bytewise;
      WatchFramer bytewise_framer(encoding_of(name), cap);
      for (size_t cut = 0; cut < body.size(); ++cut) {
        Collector collector;
        WatchFramer framer(encoding_of(name), cap);
        framer.feed(body.substr(0, cut), collector);
        ASSERT_LE(framer.held().size(), cap);
        ASSERT_EQ(collector.forwarded + std::string(framer.held()), body.substr(0, cut));
        framer.feed(body.substr(cut), collector);
        ASSERT_TRUE(collector.events == expected) << name << " cut at " << cut;
        bytewise_framer.feed(body.substr(cut, 1), bytewise);
      }
      EXPECT_TRUE(bytewise.events == expected) << name;
      for (const Collected& event : expected) EXPECT_EQ(event.oversized, event.bytes.size() > cap);
    }
  }
}

TEST(WatchFramer, SpillingLosesOnlyTheReadingOfOneEvent) {
  for (const char* name : {"live.json", "live.pb"}) {
    const std::string body = recorded(name);
    std::vector<Collected> expected = events_of(body, encoding_of(name));
    expected[0] = {.bytes = expected[0].bytes, .oversized = true};
    for (const size_t cut : {1, 4, 100}) {
      Collector collector;
      WatchFramer framer(encoding_of(name), kNoCap);
      framer.feed(body.substr(0, cut), collector);
      framer.spill(collector);
      EXPECT_EQ(collector.forwarded, body.substr(0, cut));
      framer.feed(body.substr(cut), collector);
      EXPECT_TRUE(collector.events == expected) << name << " cut at " << cut;
    }
  }
}

TEST(WatchFramer, LendsWholeEventsWithoutCopyingAndStopsWhenTold) {
  struct FirstOnly final : WatchFramer::Sink {
    bool on_event(const WatchEvent& event) override {
      starts.push_back(event.bytes.data());
      return false;
    }
    bool on_oversized(std::string_view /*piece*/, bool /*last*/) override { return false; }
    std::vector<const void*> starts;
  };
  for (const char* name : {"live.json", "live.pb"}) {
    const std::string body = recorded(name);
    FirstOnly sink;
    WatchFramer framer(encoding_of(name), kNoCap);
    framer.feed({body.data(), body.size() - 1}, sink);
    EXPECT_EQ(sink.starts, std::vector<const void*>{body.data()});
    EXPECT_EQ(framer.held(), "");
  }
}

TEST(WatchFramer, FindsNoVersionInWhatIsNotAnEvent) {
  const std::string object = R"({"metadata":{"resourceVersion":"5"}})";
  for (const std::string& line :
       {std::string(), std::string("{}"), R"({"type":"NEW","object":)" + object + "}",
        R"(  {"type":"ADDED","object":)" + object + "}",
        R"({"type":"ADDED","object":)" + object + ",",
        R"({"type":"ADDED","object":[)" + object + "]}",
        R"({"type":"ADDED","object":{"spec":)" + object + "}}",
        std::string(
            R"({"type":"ADDED","object":{"a":1},"metadata":{"a":1,"resourceVersion":"5"}})"),
        std::string(R"({"type":"ADDED","object":{"a":1,"metadata":{},"resourceVersion":"5"}})"),
        std::string(
            R"({"type":"ADDED","object":{"a":1,"metadata":{"b":{"a":1,"resourceVersion":"5"}}}})"),
        std::string(R"({"type":"ADDED","object":{"a":1,"metadata":{"b,\"resourceVersion":"5"}}})"),
        std::string(R"({"type":"ADDED","object":{"metadata":{"resourceVersion":"\u0035"}}})"),
        std::string(R"({"type":"ADDED","object":{"metadata":{"resourceVersion":"5}}})")}) {
    EXPECT_EQ(events_of(line + "\n").at(0).version, "") << line;
  }
  EXPECT_EQ(events_of(R"({ "object" : )" + object +
                      R"( , "type": "ADDED" })"
                      "\n")
                .at(0)
                .version,
            "5");
  EXPECT_EQ(events_of({"\0\0\0\0", 4}, WatchEncoding::kProtobuf).at(0).type, kUnreadable);
  EXPECT_EQ(events_of({"\0\0\0\2\x12\x7F", 6}, WatchEncoding::kProtobuf).at(0).type, kUnreadable);
}

// Made of the keys that the scanner looks for and the characters that it steers by.
Json confusing_value(std::mt19937& random, int depth) {
  constexpr std::array kWords{"metadata",
                              "resourceVersion",
                              "object",
                              "type",
                              "\\",
                              "\"",
                              "\\\"}",
                              "]",
                              "{\"resourceVersion\":\"1\",",
                              "\n",
                              "é"};
  const auto word = [&] { return kWords[random() % kWords.size()]; };
  const auto kind = random() % (depth > 0 ? 6 : 3);
  if (kind == 0) return word();
  if (kind == 1) return std::to_string(random());
  if (kind == 2) return random() % 2 == 0 ? Json(-1.5) : Json();
  Json value = kind == 3 ? Json::array() : Json::object();
  for (auto count = random() % 4; count > 0; --count) {
    (kind == 3 ? value[value.size()] : value[word()]) = confusing_value(random, depth - 1);
  }
  return value;
}

TEST(WatchFramer, AgreesWithAFullJsonParser) {
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    const auto among_others = [&](const char* key, const Json& value) {
      // Flat objects are for the shortcut, which deep ones miss.
      Json object = confusing_value(random, static_cast<int>(seed % 4));
      if (!object.is_object()) object = {{"before", object}};
      object[key] = value;
      object["after"] = confusing_value(random, 2);
      return object;
    };
    Json metadata = among_others("resourceVersion", std::to_string(random()));
    if (seed % 5 == 0) metadata.erase("resourceVersion");
    Json event = among_others("object", among_others("metadata", metadata));
    event["type"] = "MODIFIED";
    if (seed % 3 != 0) event = {{"type", "MODIFIED"}, {"object", event["object"]}};
    const std::string line = event.dump() + "\n";

    const Collected scanned = events_of(line).at(0);
    ASSERT_EQ(scanned.type, kModified) << line;
    ASSERT_EQ(scanned.version, Json::parse(line)["object"]["metadata"].value("resourceVersion", ""))
        << line;
  }
}

TEST(WatchEncoding, KnowsOnlyJsonAndProtobufStreams) {
  EXPECT_EQ(watch_encoding("application/json"), WatchEncoding::kJson);
  EXPECT_EQ(watch_encoding("Application/JSON ; charset=utf-8"), WatchEncoding::kJson);
  EXPECT_EQ(watch_encoding("application/vnd.kubernetes.protobuf;stream=watch"),
            WatchEncoding::kProtobuf);
  EXPECT_EQ(watch_encoding("application/cbor-seq"), WatchEncoding::kCbor);
  for (const char* type : {"", "application/json-seq", "application/vnd.kubernetes.protobuf"}) {
    EXPECT_EQ(watch_encoding(type), std::nullopt) << type;
  }
}

}  // namespace
}  // namespace kubefront::kube
