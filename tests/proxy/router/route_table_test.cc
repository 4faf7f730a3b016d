#include "proxy/router/route_table.h"

#include <gtest/gtest.h>

namespace kubefront::router {
namespace {

using files::parse_host_port;

Route route(const char* cluster, const char* endpoint,
            std::initializer_list<const char*> listen = {"0.0.0.0:6443"}) {
  Route made{cluster, parse_host_port(endpoint)};
  for (const char* address : listen) made.listen.push_back(parse_host_port(address));
  return made;
}

std::string find(const RouteTable& table, const char* name, const char* reached,
                 const char* dialled = nullptr) {
  const Route* found = table.find(
      {name, parse_host_port(dialled != nullptr ? dialled : reached), parse_host_port(reached)});
  return found != nullptr ? found->cluster : "";
}

TEST(RouteTable, ANameDecidesAndAnUnknownOneGetsNothing) {
  const RouteTable table({route("a", "a.test"), route("b", "10.0.0.9")}, true);
  EXPECT_EQ(find(table, "a.test", "10.0.0.9:6443"), "a");
  EXPECT_EQ(find(table, "c.test", "10.0.0.9:6443"), "");
  EXPECT_EQ(find(table, "10.0.0.9", "10.0.0.1:6443"), "b");  // as its peers dial
}

TEST(RouteTable, ThePortTellsNamesakesApart) {
  const RouteTable table({route("a", "api.test:6443"), route("b", "api.test:6444")});
  EXPECT_EQ(find(table, "api.test", "10.0.0.1:6444"), "b");
  EXPECT_EQ(find(table, "api.test", "10.0.0.1:8443", "192.0.2.1:6443"), "a");
  EXPECT_EQ(find(table, "api.test", "10.0.0.1:8443"), "");
}

TEST(RouteTable, WithNoNameAnAddressMustBeOneClustersAlone) {
  Route with_pods = route("pods", "p.test");
  with_pods.pods = parse_host_port("10.0.0.5:6443");
  const RouteTable table({route("a", "a.test", {"0.0.0.0:6443", "0.0.0.0:7001"}), with_pods,
                          route("ip", "10.0.0.9:443"), route("own", "o.test", {"10.0.0.7:6443"})},
                         true);
  for (const char* name : {"", "kubernetes.default.svc", "kubernetes.default.svc.cluster.local"}) {
    EXPECT_EQ(find(table, name, "10.0.0.1:6443"), "");
    EXPECT_EQ(find(table, name, "10.0.0.1:7001"), "a");
    EXPECT_EQ(find(table, name, "10.0.0.5:6443"), "pods");
    EXPECT_EQ(find(table, name, "10.0.0.7:6443"), "own");
    EXPECT_EQ(find(table, name, "10.0.0.9:6443"), "ip");
    EXPECT_EQ(find(table, name, "10.0.0.1:6443", "10.0.0.9:443"), "ip");
  }
}

TEST(RouteTable, AnothersListenerDoesNotExposeAPrivateCluster) {
  const RouteTable table({route("public", "a.test"), route("private", "b.test", {"10.0.0.7:6443"})},
                         true);
  EXPECT_EQ(find(table, "b.test", "10.0.0.7:6443"), "private");
  EXPECT_EQ(find(table, "b.test", "192.0.2.1:6443"), "");
  EXPECT_EQ(find(table, "b.test", "192.0.2.1:6443", "10.0.0.7:6443"), "");
}

}  // namespace
}  // namespace kubefront::router
