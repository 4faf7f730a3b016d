#include "tls/record_layer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <fstream>
#include <functional>
#include <map>
#include <set>

#include "tests/tls/record_peer.h"

namespace kubefront::tls {
namespace {

using namespace std::string_literals;
using Status = RecordLayer::Status;

std::string message(char type, const std::string& body) {
  return std::string{type, 0, 0, static_cast<char>(body.size())} + body;
}

std::string key_update(char request) {
  return message(SSL3_MT_KEY_UPDATE, {request});
}

struct Fault {
  const char* name;
  std::function<std::string(RecordCipher&)> wire;
  int alert;
  // Where OpenSSL departs from RFC 8446, and so from us.
  bool openssl_agrees = true;
};

auto record(int type, const std::string& content, size_t padding = 0) {
  return [=](RecordCipher& peer) { return peer.seal(type, content, padding); };
}

auto handshake(const std::string& content) {
  return record(SSL3_RT_HANDSHAKE, content);
}

auto raw(const std::string& wire) {
  return [=](RecordCipher&) { return wire; };
}

auto interrupted(size_t after, int type, const std::string& content) {
  return [=](RecordCipher& peer) {
    const std::string start = peer.seal(SSL3_RT_HANDSHAKE, key_update(0).substr(0, after));
    return start + peer.seal(type, content);
  };
}

std::vector<Fault> faults() {
  constexpr int kUnexpected = SSL_AD_UNEXPECTED_MESSAGE;
  const std::string full(kMaxRecordPlaintext, 'x');
  return {
      {"KeyUpdateWithUnknownRequest", handshake(key_update(2)), SSL_AD_ILLEGAL_PARAMETER},
      {"KeyUpdateBeforeItsRecordEnds", handshake(key_update(0) + key_update(0)), kUnexpected},
      {"EmptyKeyUpdate", handshake(message(SSL3_MT_KEY_UPDATE, "")), SSL_AD_DECODE_ERROR},
      {"LongKeyUpdate", handshake(message(SSL3_MT_KEY_UPDATE, "\0\0"s)), SSL_AD_DECODE_ERROR,
       false},
      {"DataWithinKeyUpdate", interrupted(2, SSL3_RT_APPLICATION_DATA, "x"), kUnexpected},
      {"AlertWithinKeyUpdate", interrupted(4, SSL3_RT_ALERT, "\1\0"s), kUnexpected, false},
      {"SecondHello", handshake(message(SSL3_MT_CLIENT_HELLO, "x")), kUnexpected},
      {"EmptyHandshakeRecord", handshake(""), kUnexpected},
      {"EmptyAlert", record(SSL3_RT_ALERT, ""), kUnexpected},
      {"HalfAnAlert", record(SSL3_RT_ALERT, "\1"), kUnexpected},
      {"TwoAlertsInARecord", record(SSL3_RT_ALERT, "\1\0\1\0"s), kUnexpected},
      {"OnlyPadding", record(0, "", 9), kUnexpected},
      {"EncryptedChangeCipherSpec", record(SSL3_RT_CHANGE_CIPHER_SPEC, "\1"), kUnexpected},
      {"UnencryptedAlert", raw("\x15\3\3\0\2\1\0"s), kUnexpected},
      {"UnencryptedAndTooLong", raw("\x16\3\3\xff\xff"), kUnexpected},
      {"EmptyRecord", raw("\x17\3\3\0\0"s), SSL_AD_BAD_RECORD_MAC},
      {"OnlyATag", raw("\x17\3\3\0\x10"s + std::string(16, 'x')), SSL_AD_BAD_RECORD_MAC},
      {"Forged", raw("\x17\3\3\0\x11"s + std::string(17, 'x')), SSL_AD_BAD_RECORD_MAC},
      {"TooLong", record(SSL3_RT_APPLICATION_DATA, full + "x"), SSL_AD_RECORD_OVERFLOW},
      {"PaddedTooLong", record(SSL3_RT_APPLICATION_DATA, full, 1), SSL_AD_RECORD_OVERFLOW, false},
      {"EndlessEmptyRecords",
       [](RecordCipher& peer) {
         std::string wire;
         for (int i = 0; i < 33; ++i) wire += peer.seal(SSL3_RT_APPLICATION_DATA, "");
         return wire;
       },
       kUnexpected},
  };
}

class RecordFaultTest : public ::testing::TestWithParam<Fault> {};

TEST_P(RecordFaultTest, EndsTheConnectionWithItsAlert) {
  for (const bool is_client : {false, true}) {
    OpenSslReceiver openssl(kSuites[0], is_client);
    OurReceiver ours(openssl);
    RecordCipher peer = openssl.sender();
    std::string wire = peer.seal(SSL3_RT_APPLICATION_DATA, "before");
    wire += GetParam().wire(peer);
    wire += peer.seal(SSL3_RT_APPLICATION_DATA, "after");

    const Outcome& outcome = ours.receive(wire);
    EXPECT_EQ(outcome.alert.value_or(-1), GetParam().alert);
    EXPECT_EQ(outcome.status, Status::kFailed);
    EXPECT_EQ(outcome.plaintext, "before");
    EXPECT_EQ(ours.send("late").plaintext, "");
    if (GetParam().openssl_agrees) {
      EXPECT_EQ(openssl.receive(wire).alert.value_or(-1), GetParam().alert);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, RecordFaultTest, ::testing::ValuesIn(faults()),
                         [](const auto& one) { return one.param.name; });

TEST(RecordLayerTest, OnlyAClientTakesTicketsAndOnlyOfALegalSize) {
  const auto alert_for = [](bool is_client, const std::string& bytes) {
    const OpenSslReceiver openssl(kSuites[0], is_client);
    return OurReceiver(openssl).receive(openssl.sender().seal(SSL3_RT_HANDSHAKE, bytes)).alert;
  };
  const std::string ticket = message(SSL3_MT_NEWSESSION_TICKET, "never read");
  EXPECT_EQ(alert_for(true, ticket), std::nullopt);
  EXPECT_EQ(alert_for(false, ticket), SSL_AD_UNEXPECTED_MESSAGE);
  EXPECT_EQ(alert_for(true, "\4\xff\xff\xff"), SSL_AD_DECODE_ERROR);
}

TEST(RecordLayerTest, SendsAKeyUpdateWhenAKeyIsUsedUp) {
  for (const char* suite : kSuites) {
    OurReceiver ours(OpenSslReceiver(suite, false));
    ours.layer().limit_records_per_key(3);
    for (int records = 1; records <= 7; ++records) {
      const Replies& replies = ours.send("x");
      EXPECT_EQ(replies.key_updates, records / 3);
      EXPECT_EQ(replies.plaintext, std::string(records, 'x'));
    }
  }
}

TEST(RecordLayerTest, AnswersAKeyUpdateOnlyIfAskedTo) {
  for (const char request : {0, 1}) {
    const OpenSslReceiver openssl(kSuites[0], false);
    OurReceiver ours(openssl);
    RecordCipher peer = openssl.sender();
    ours.receive(peer.seal(SSL3_RT_HANDSHAKE, key_update(request)));
    peer.update_keys();
    EXPECT_EQ(ours.receive(peer.seal(SSL3_RT_APPLICATION_DATA, "ping")).plaintext, "ping");
    const Replies& replies = ours.send("pong");
    EXPECT_EQ(replies.key_updates, request);
    EXPECT_EQ(replies.plaintext, "pong");
  }
}

// Looks for secrets in this process, freed memory included. It keeps no copy of its own, and
// allocates little, so that it overwrites no evidence.
class SecretSearch {
 public:
  void add(const std::string& name, const TrafficSecret& secret) {
    for (size_t i = 0; i < secret.size; ++i) inverted_[name] += static_cast<char>(~secret.bytes[i]);
  }

  std::set<std::string> run() {
    found_.clear();
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      const size_t start = std::stoull(line, nullptr, 16);
      const size_t end = std::stoull(line.substr(line.find('-') + 1), nullptr, 16);
      // Registers spill to the stack, and the largest ranges are a sanitizer's shadow.
      if (line.find(" rw-p ") == std::string::npos || line.ends_with("[stack]") ||
          end - start > size_t{200} << 20) {
        continue;
      }
      for (size_t at = start; at < end; at += piece_.size() - sizeof(TrafficSecret)) {
        search(at, std::min(piece_.size(), end - at));
      }
    }
    return found_;
  }

 private:
  void search(size_t address, size_t size) {
    std::ifstream memory;
    memory.rdbuf()->pubsetbuf(nullptr, 0);
    memory.open("/proc/self/mem", std::ios::binary);
    memory.seekg(static_cast<std::streamoff>(address));
    memory.read(piece_.data(), static_cast<std::streamsize>(size));
    const std::string_view bytes(piece_.data(), size);
    const auto is_inverse = [](char a, char b) { return a == static_cast<char>(~b); };
    for (const auto& [name, inverted] : inverted_) {
      const auto first = static_cast<char>(~inverted[0]);
      for (size_t at = bytes.find(first); at < size; at = bytes.find(first, at + 1)) {
        if (std::ranges::equal(inverted, bytes.substr(at, inverted.size()), is_inverse)) {
          found_.insert(name);
        }
      }
    }
    OPENSSL_cleanse(piece_.data(), size);
  }

  std::map<std::string, std::string> inverted_;
  std::set<std::string> found_;
  std::string piece_ = std::string(size_t{1} << 20, '\0');
};

TEST(RecordLayerTest, LeavesNoSecretBehind) {
  const SslContextPtr context(SSL_CTX_new(TLS_method()));
  const SslPtr ssl(SSL_new(context.get()));
  const SSL_CIPHER* suite = SSL_CIPHER_find(ssl.get(), std::array<uint8_t, 2>{0x13, 1}.data());
  SecretSearch search;
  const auto look_for = [&](const std::string& name, const RecordCipher& keys) {
    search.add(name + " secret", keys.secret());
    search.add(name + " key", keys.key());
    search.add(name + " IV", keys.iv());
  };
  std::unique_ptr<RecordLayer> layer;
  {
    TrafficSecret reading{.size = 32};
    TrafficSecret writing{.size = 32};
    EVP_Digest("read", 4, reading.bytes.data(), nullptr, EVP_sha256(), nullptr);
    EVP_Digest("write", 5, writing.bytes.data(), nullptr, EVP_sha256(), nullptr);
    layer = std::make_unique<RecordLayer>(suite, false, reading, writing);
    RecordCipher written(suite, writing);
    look_for("reading", {suite, reading});
    look_for("first writing", written);
    written.update_keys();
    look_for("second writing", written);
  }
  WireBuffer out;
  layer->limit_records_per_key(1);
  layer->write("x", out);
  layer->seal(out);
  EXPECT_TRUE(search.run().contains("reading secret")) << "the search misses one that is in use";

  layer.reset();
  EXPECT_EQ(search.run(), std::set<std::string>());
}

}  // namespace
}  // namespace kubefront::tls
