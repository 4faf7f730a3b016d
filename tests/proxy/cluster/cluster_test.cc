#include "proxy/cluster/cluster.h"

#include <gtest/gtest.h>

#include "proxy/net/socket.h"

namespace kubefront::cluster {
namespace {

// A cluster of one backend, which accepts connections and says nothing.
struct Owner final : Cluster::Listener {
  explicit Owner(net::Loop& loop) : cluster(loop, config, *this) {}

  void on_backends_changed(const upstream::BackendSet& set) override { backends = set.backends; }
  void on_credentials_changed(CredentialStore::Change /*change*/) override {}
  bool is_own_address(const net::Address& /*address*/) const override { return false; }

  int error = 0;
  Descriptor socket = net::listen_on(net::Address({"127.0.0.1", 0}), false, {}, error);
  net::Address address = net::Address::local_of(socket.get());
  config::Config config{.mode = config::Mode::kPassthrough,
                        .backends = {{"127.0.0.1", address.port()}}};
  std::vector<upstream::BackendStatus> backends;
  Cluster cluster;
};

TEST(Cluster, TwoInOneProcessShareNothing) {
  net::Loop loop;
  Owner one(loop);
  Owner other(loop);
  while (one.backends.empty() || other.backends.empty()) loop.run_one_turn();
  one.cluster.health().begin_drain({.address = one.address.to_string(), .is_forced = true});

  ASSERT_EQ(one.backends.size() + other.backends.size(), 2U);
  EXPECT_EQ(one.backends[0].backend->label(), one.address.to_string());
  EXPECT_EQ(other.backends[0].backend->label(), other.address.to_string());
  EXPECT_EQ(one.backends[0].evacuate, upstream::MoveReason::kDrained);
  EXPECT_EQ(other.backends[0].evacuate, std::nullopt);
}

}  // namespace
}  // namespace kubefront::cluster
