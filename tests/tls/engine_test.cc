#include "tls/engine.h"

#include <gtest/gtest.h>
#include <openssl/err.h>

#include <random>

namespace kubefront::tls {
namespace {

struct Variant {
  const char* name;
  const char* suite;  // null for TLS 1.2
  bool we_are_client;
  bool small_fragments = false;
};

// Our engine on one side, and plain OpenSSL on the other.
class EngineTest : public ::testing::TestWithParam<Variant> {
 protected:
  void SetUp() override {
    const Variant& variant = GetParam();
    SslContextPtr theirs(SSL_CTX_new(TLS_method()));
    SSL_CTX_use_certificate(theirs.get(), pair_.chain[0].get());
    SSL_CTX_use_PrivateKey(theirs.get(), pair_.key.get());
    if (variant.suite == nullptr) {
      SSL_CTX_set_max_proto_version(theirs.get(), TLS1_2_VERSION);
    } else {
      SSL_CTX_set_ciphersuites(theirs.get(), variant.suite);
    }
    if (variant.small_fragments) {
      SSL_CTX_set_tlsext_max_fragment_length(theirs.get(), TLSEXT_max_fragment_length_512);
    }
    peer_.reset(SSL_new(theirs.get()));
    SSL_set_bio(peer_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    variant.we_are_client ? SSL_set_accept_state(peer_.get()) : SSL_set_connect_state(peer_.get());
    engine_.emplace(variant.we_are_client ? Context::client({}, "kubernetes", nullptr)
                                          : Context::server(pair_, 65536));
    for (int flight = 0; flight < 4; ++flight) {
      receive(peer_output());
      deliver();
      SSL_do_handshake(peer_.get());
    }
    ASSERT_EQ(engine_->state(), Engine::State::kOpen);
    ASSERT_EQ(engine_->record_layer() != nullptr,
              variant.suite != nullptr && !variant.small_fragments);
  }

  std::string peer_output() {
    BIO* bio = SSL_get_wbio(peer_.get());
    std::string bytes(BIO_ctrl_pending(bio), '\0');
    BIO_read(bio, bytes.data(), static_cast<int>(bytes.size()));
    return bytes;
  }
  std::string peer_writes(const std::string& text) {
    SSL_write(peer_.get(), text.data(), static_cast<int>(text.size()));
    return peer_output();
  }
  std::string peer_reads() {
    deliver();
    std::string all;
    std::array<char, 4096> piece{};
    size_t count = 0;
    while (SSL_read_ex(peer_.get(), piece.data(), piece.size(), &count) == 1)
      all.append(piece.data(), count);
    return all;
  }
  void deliver() {
    BIO_write(SSL_get_rbio(peer_.get()), out_.data(), static_cast<int>(out_.size()));
    out_.clear();
  }
  std::string receive(std::string_view wire) {
    std::vector<char> room(wire.size() + 2 * kMaxRecordPlaintext);
    return std::string(engine_->receive(wire, room, out_));
  }
  void send(std::string_view text) {
    engine_->write(text, out_);
    engine_->seal(out_);
  }

  KeyPair pair_ = make_throwaway_pair();
  SslPtr peer_;
  std::optional<Engine> engine_;
  WireBuffer out_;
};

TEST_P(EngineTest, CarriesAnySizeBothWaysThroughPaddingAndKeyUpdates) {
  std::mt19937 random(1);
  RecordLayer* records = engine_->record_layer();
  if (records != nullptr) records->limit_records_per_key(3);
  SSL_set_block_padding(peer_.get(), 64);
  for (const size_t size : {1, 2, 100, 16383, 16384, 16385, 32768, 100000}) {
    std::string text(size, '\0');
    for (char& byte : text) byte = static_cast<char>(random() % 3);  // zeros look like padding
    if (records != nullptr) SSL_key_update(peer_.get(), static_cast<int>(size % 2));
    const std::string wire = peer_writes(text);
    std::string received;
    for (size_t at = 0, step = 0; at < wire.size(); at += step) {
      step = 1 + random() % 9000;
      received += receive(std::string_view{wire}.substr(at, step));
    }
    ASSERT_EQ(received, text) << engine_->failure();
    engine_->write(text.substr(0, size / 3), out_);
    send(text.substr(size / 3));
    ASSERT_EQ(peer_reads(), text);
  }
}

TEST_P(EngineTest, ReadsRecordsThatAreSplitAtAnyByte) {
  for (size_t split = 0; split < 50; ++split) {
    std::string wire = peer_writes("first");
    wire += peer_writes("second");
    const std::string start = receive(wire.substr(0, split));
    ASSERT_EQ(start + receive(wire.substr(split)), "firstsecond");
  }
}

TEST_P(EngineTest, AChangedBitAnywhereGivesNoPlaintext) {
  for (size_t at = 0; at < 28; ++at) {
    SetUp();
    std::string wire = peer_writes("secret");
    wire.at(at) ^= 1;
    wire += peer_writes(std::string(300, 'x'));
    EXPECT_EQ(receive(wire), "") << at;
    EXPECT_EQ(engine_->state(), Engine::State::kFailed) << at;
    out_.clear();
  }
}

TEST_P(EngineTest, AReplayedRecordIsRefused) {
  const std::string wire = peer_writes("once");
  EXPECT_EQ(receive(wire + wire), "once");
  EXPECT_EQ(engine_->state(), Engine::State::kFailed);
  ERR_clear_error();
  EXPECT_EQ(peer_reads(), "");
  EXPECT_EQ(ERR_GET_REASON(ERR_get_error()), SSL_R_SSLV3_ALERT_BAD_RECORD_MAC);
  ERR_clear_error();
}

TEST_P(EngineTest, EachSideClosesItsOwnDirection) {
  std::string wire = peer_writes("last");
  SSL_shutdown(peer_.get());
  EXPECT_EQ(receive(wire + peer_output() + "ignored"), "last");
  EXPECT_EQ(engine_->state(), Engine::State::kPeerClosed);
  send("reply");
  engine_->write_close_notify(out_);
  EXPECT_EQ(peer_reads(), "reply");
  EXPECT_NE(SSL_get_shutdown(peer_.get()) & SSL_RECEIVED_SHUTDOWN, 0);
}

TEST_P(EngineTest, KeepsTheClientsChainForLaterVerdicts) {
  for (int time = 0; time < (GetParam().we_are_client ? 1 : 2); ++time) {
    const std::vector<CertificatePtr> chain = engine_->presented_chain();
    ASSERT_EQ(chain.size(), 1U);
    EXPECT_TRUE(chain.empty() || X509_cmp(chain[0].get(), pair_.chain[0].get()) == 0);
  }
}

INSTANTIATE_TEST_SUITE_P(
    All, EngineTest,
    ::testing::Values(Variant{"Aes128Server", "TLS_AES_128_GCM_SHA256", false},
                      Variant{"Aes128Client", "TLS_AES_128_GCM_SHA256", true},
                      Variant{"Aes256Server", "TLS_AES_256_GCM_SHA384", false},
                      Variant{"ChaChaClient", "TLS_CHACHA20_POLY1305_SHA256", true},
                      Variant{"SmallFragments", "TLS_AES_128_GCM_SHA256", false, true},
                      Variant{"Tls12Server", nullptr, false},
                      Variant{"Tls12Client", nullptr, true}),
    [](const auto& one) { return one.param.name; });

}  // namespace
}  // namespace kubefront::tls
