#include "certs/kubeadm_config.h"

#include <set>

#include "tests/tls/scratch.h"

namespace kubefront::certs {
namespace {

using Names = std::set<std::string>;
using testing::fails_with;

std::string document(const std::string& version, const std::string& kind, const std::string& body) {
  return "---\napiVersion: kubeadm.k8s.io/" + version + "\nkind: " + kind + "\n" + body + "\n";
}

Names sans_in(const std::string& yaml) {
  const KubeadmConfig config = parse_kubeadm_config(yaml, "f");
  EXPECT_EQ(config.warnings, std::vector<std::string>()) << yaml;
  const std::vector<std::string> sans = apiserver_sans(config.names);
  return {sans.begin(), sans.end()};
}

Names with_service_names(Names names) {
  names.insert({"kubernetes", "kubernetes.default", "kubernetes.default.svc"});
  return names;
}

// One cluster in each version.
std::vector<std::pair<std::string, std::string>> every_version() {
  const std::string shared = "networking: {serviceSubnet: 10.250.0.0/16, dnsDomain: corp.local}\n";
  const std::string node = "nodeRegistration: {name: CP1}\n";
  const std::string endpoint = "controlPlaneEndpoint: '10.171.4.12:6443'";
  const std::string sans = "['*.Example.com', 'FD00:0::1', cp1]";
  std::vector<std::pair<std::string, std::string>> all = {
      {"v1alpha2", document("v1alpha2", "MasterConfiguration",
                            shared + node + "api: {advertiseAddress: 10.0.0.1, " + endpoint +
                                "}\napiServerCertSANs: " + sans)},
      {"v1alpha3", document("v1alpha3", "InitConfiguration",
                            node + "apiEndpoint: {advertiseAddress: 10.0.0.1}") +
                       document("v1alpha3", "ClusterConfiguration",
                                shared + endpoint + "\napiServerCertSANs: " + sans)}};
  const std::string cluster = shared + endpoint + "\napiServer: {certSANs: " + sans + "}";
  const std::string init = node + "localAPIEndpoint: {advertiseAddress: 10.0.0.1}";
  for (const char* version : {"v1beta1", "v1beta2", "v1beta3", "v1beta4", "v1"}) {
    all.emplace_back(version, document(version, "ClusterConfiguration", cluster) +
                                  "---\n---\nkind: KubeletConfiguration\n" +
                                  document(version, "InitConfiguration", init));
  }
  return all;
}

TEST(KubeadmConfig, GivesTheSameNamesInEveryVersionAndThroughItsFragment) {
  const Names expected =
      with_service_names({"kubernetes.default.svc.corp.local", "cp1", "*.example.com", "10.250.0.1",
                          "10.0.0.1", "10.171.4.12", "fd00::1"});
  for (const auto& [version, yaml] : every_version()) {
    EXPECT_EQ(sans_in(yaml), expected) << version;
    const std::string fragment = kubeadm_fragment(parse_kubeadm_config(yaml, "f"));
    const KubeadmConfig again = parse_kubeadm_config(fragment, "fragment");
    EXPECT_EQ(again.version, version);
    EXPECT_EQ(again.names.endpoints, std::vector<std::string>{"10.171.4.12:6443"});
    EXPECT_EQ(Names(again.names.extra.begin(), again.names.extra.end()), expected) << version;
  }
}

TEST(KubeadmConfig, ReadsTheConfigMapAloneOrInAList) {
  const std::string map =
      R"({apiVersion: v1, kind: ConfigMap, data: {ClusterConfiguration: "apiServer: {}\n)"
      R"(apiVersion: kubeadm.k8s.io/v1beta3\nkind: ClusterConfiguration\n)"
      R"(controlPlaneEndpoint: '[fd00::10]:6443'\n"}})";
  const Names expected =
      with_service_names({"kubernetes.default.svc.cluster.local", "10.96.0.1", "fd00::10"});
  EXPECT_EQ(sans_in(map), expected);
  EXPECT_EQ(sans_in("kind: List\nitems: [{kind: ConfigMap}, " + map + "]"), expected);
}

TEST(KubeadmConfig, ReadsAJoiningNodeAndSkipsUnsetValues) {
  const Names defaults = with_service_names({"kubernetes.default.svc.cluster.local", "10.96.0.1"});
  EXPECT_EQ(sans_in(document("v1beta4", "InitConfiguration",
                             "localAPIEndpoint: {advertiseAddress: 0.0.0.0}") +
                    document("v1beta4", "ClusterConfiguration",
                             "controlPlaneEndpoint: ''\nnetworking:\napiServer: {certSANs: ~}")),
            defaults);
  EXPECT_TRUE(sans_in(document("v1beta4", "JoinConfiguration",
                               "controlPlane: {localAPIEndpoint: {advertiseAddress: 10.0.0.2}}"))
                  .contains("10.0.0.2"));
}

TEST(KubeadmConfig, WarnsOfKeysThatKubeadmIgnores) {
  const auto warnings = [](const std::string& kind, const std::string& body) {
    std::string all;
    for (const std::string& each :
         parse_kubeadm_config(document("v1beta4", kind, body), "f").warnings) {
      all += each;
    }
    return all;
  };
  EXPECT_EQ(warnings("ClusterConfiguration", "apiServerCertSANs: [a]"),
            "f:4: apiServerCertSANs is ignored here; v1beta4 reads apiServer.certSANs");
  EXPECT_EQ(warnings("ClusterConfiguration", "apiServer: {certSans: [a]}"),
            "f:4: certSans is ignored; it must be spelled certSANs");
  EXPECT_EQ(warnings("InitConfiguration", "controlPlaneEndpoint: a"),
            "f:4: controlPlaneEndpoint is ignored here; v1beta4 reads controlPlaneEndpoint in "
            "ClusterConfiguration");
}

TEST(KubeadmConfig, NamesTheLineOfAMistake) {
  const auto cluster = [](const std::string& body) {
    return document("v1beta4", "ClusterConfiguration", body);
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {cluster("apiServer:\n  certSANs:\n  - ok\n  - not_ok"), "f:7: apiServer.certSANs:"},
      {cluster("apiServer: {certSANs: ['a:6443']}"), "no scheme, port or mask"},
      {cluster("apiServer: {certSANs: [[fd00]]}"), "put it in quotes"},
      {cluster("apiServer: [a]"), "f:4: apiServer must hold keys"},
      {cluster("networking: {serviceSubnet: 10.96.0.0}"), "f:4: networking.serviceSubnet"},
      {cluster("controlPlaneEndpoint: a:b"), "f:4: controlPlaneEndpoint"},
      {cluster("") + cluster(""), "f:6: a second ClusterConfiguration"},
      {document("v1beta4", "ClusterConfig", ""), "unknown kind"},
      {document("v1beta4", "MasterConfiguration", ""), "v1beta4 has no kind"},
      {document("v2", "ClusterConfiguration", ""), "apiVersion"},
      {"kind: Pod", "holds no kubeadm configuration"},
      {"just text", "holds no kubeadm configuration"},
      {"", "holds no kubeadm configuration"}};
  for (const auto& each : cases) {
    EXPECT_TRUE(fails_with(each.second, [&] { parse_kubeadm_config(each.first, "f"); }))
        << each.first;
  }
}

TEST(Sans, HaveOneSpellingEach) {
  EXPECT_EQ(parse_san(" API.Example.COM. "), "api.example.com");
  EXPECT_EQ(parse_san("[2001:DB8:0:0::01]"), "2001:db8::1");
  EXPECT_EQ(parse_san("::ffff:10.0.0.1"), "10.0.0.1");
  EXPECT_EQ(parse_san("010.001.0.100"), "10.1.0.100");
  EXPECT_EQ(parse_endpoint("https://API.example.com/"), "api.example.com:6443");
  EXPECT_EQ(parse_endpoint("01.007.example.com:443"), "01.007.example.com:443");
  EXPECT_EQ(parse_endpoint("010.0.0.01:443"), "10.0.0.1:443");
  EXPECT_EQ(first_service_address("172.20.5.77/22"), "172.20.4.1");
  EXPECT_EQ(first_service_address("fd00:10::/108, 10.96.0.0/12"), "fd00:10::1");
  for (const char* bad : {"", "*", "a.*.b", "a..b", "-a", "a-.b", "a b", "10.0.0.256", "bü.de"}) {
    EXPECT_TRUE(fails_with("is not a SAN", [&] { parse_san(bad); })) << bad;
  }
}

TEST(KubeadmConfig, ReadsClusterApisObjects) {
  const std::string cluster = R"(apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
spec:
  controlPlaneEndpoint: {host: "fd00::1", port: 443}
  clusterNetwork: {services: {cidrBlocks: [10.128.0.0/12, "fd01::/108"]}, serviceDomain: corp}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
kind: DockerCluster
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta1
kind: KubeadmControlPlane
spec:
  kubeadmConfigSpec:
    clusterConfiguration:
      apiServer: {certSANs: [localhost]}
)";
  EXPECT_EQ(sans_in(cluster), with_service_names({"fd00::1", "10.128.0.1", "localhost",
                                                  "kubernetes.default.svc.corp"}));
  EXPECT_EQ(parse_kubeadm_config(cluster, "f").names.endpoints.at(0), "[fd00::1]:443");
  const Names overridden = sans_in(cluster + "      networking: {serviceSubnet: 10.1.0.0/16}");
  EXPECT_TRUE(overridden.contains("10.1.0.1") && !overridden.contains("10.128.0.1"));
}

TEST(KubeadmConfig, WarnsOfAnEmptySanWithItsLine) {
  for (const auto& [list, line] : {std::pair{"\n  - a\n  -\n  # why\n\n  - b", 7},
                                   {"\n  - a\n  -", 7},
                                   {"\n  -\nx: y", 6},
                                   {"\n  - a\n  - ''", 7},
                                   {"\n  - ~\n  - a", 6},
                                   {" [a, '']", 5}}) {
    const std::string yaml =
        document("v1beta4", "ClusterConfiguration", std::string("apiServer:\n  certSANs:") + list);
    EXPECT_EQ(
        parse_kubeadm_config(yaml, "f").warnings,
        std::vector{"f:" + std::to_string(line) +
                    ": apiServer.certSANs has an empty item, which kubeadm refuses; remove it"})
        << list;
  }
}

}  // namespace
}  // namespace kubefront::certs
