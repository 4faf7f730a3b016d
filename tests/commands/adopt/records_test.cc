#include <gtest/gtest.h>

#include "commands/adopt/diff.h"
#include "commands/adopt/endpoint_records.h"
#include "commands/adopt/yaml_edit.h"
#include "files/error.h"

namespace kubefront::adopt {
namespace {

const files::HostPort kEndpoint{"api.example.com", 6443};

std::string adopt_configuration(const std::string& text, const files::HostPort& to = kEndpoint) {
  std::string edited = endpoint_records()[0].pointed_at(to, text);
  EXPECT_EQ(endpoint_records()[0].endpoint_in(edited), to);
  EXPECT_EQ(endpoint_records()[0].pointed_at(to, edited), edited);
  return edited;
}

std::string adopt_kubeconfig(const std::string& text) {
  return endpoint_records()[1].pointed_at(kEndpoint, text);
}

TEST(EndpointRecords, AddsWhatIsMissing) {
  for (const std::string api_server :
       {"apiServer: {}\n", "apiServer:\n", "apiServer:\n  certSANs: []\n"}) {
    EXPECT_EQ(adopt_configuration(api_server + "kind: ClusterConfiguration\n"),
              "apiServer:\n  certSANs:\n  - api.example.com\nkind: ClusterConfiguration\n"
              "controlPlaneEndpoint: api.example.com:6443\n");
  }
}

TEST(EndpointRecords, LeavesOtherLinesAlone) {
  EXPECT_EQ(adopt_configuration(R"(# ours
apiServer:
    certSANs:
    - old
    - "*.example.org"
    # why
    extraArgs: [{name: profiling, value: 'false'}]  # keep

controlPlaneEndpoint: "old:6443"
)"),
            R"(# ours
apiServer:
    certSANs:
    - old
    - "*.example.org"
    - api.example.com
    # why
    extraArgs: [{name: profiling, value: 'false'}]  # keep

controlPlaneEndpoint: api.example.com:6443
)");
}

TEST(EndpointRecords, StringsStayStringsWhenFlowStyleIsRewritten) {
  EXPECT_EQ(adopt_configuration("{apiServer: {extraArgs: [{name: a, value: 'true'}], n: 1}}\n",
                                {"fd00::1", 443}),
            R"(apiServer:
  extraArgs:
  - name: a
    value: "true"
  n: 1
  certSANs:
  - "fd00::1"
controlPlaneEndpoint: "[fd00::1]:443"
)");
}

TEST(EndpointRecords, AnotherSpellingIsNoChange) {
  const std::string text =
      "apiServer: {certSANs: [API.example.com]}\ncontrolPlaneEndpoint: API.example.com";
  EXPECT_EQ(adopt_configuration(text), text);
}

TEST(EndpointRecords, ChangesOnlyAKubeconfigsServer) {
  EXPECT_EQ(
      adopt_kubeconfig("clusters:\n- cluster:\n    server: https://cp1\n  name: ''\nusers: null\n"),
      "clusters:\n- cluster:\n    server: https://api.example.com:6443\n  name: ''\nusers: null\n");
  EXPECT_EQ(adopt_kubeconfig("clusters:\n- cluster: {server: cp1}\n  name: ''\n"),
            "clusters:\n- cluster:\n    server: https://api.example.com:6443\n  name: ''\n");
}

TEST(EndpointRecords, RefusesWhatItDoesNotUnderstand) {
  for (const char* text :
       {"", "[a]", "a: [", "a: 1\n---\nb: 2", "apiServer: text", "apiServer: {certSANs: one}"}) {
    EXPECT_THROW(adopt_configuration(text), Error) << text;
  }
  EXPECT_THROW(adopt_kubeconfig("clusters: []"), Error);
  EXPECT_THROW(adopt_kubeconfig("clusters: [{cluster: {server: a}}, {cluster: {server: b}}]"),
               Error);
}

TEST(YamlEdit, AnAliasKeepsItsOwnValue) {
  const std::string edited = yaml_set("a: &x one\nb: *x\n", {"a"}, "two");
  EXPECT_EQ(yaml_values(edited, {"a"}), std::vector<std::string>{"two"});
  EXPECT_EQ(yaml_values(edited, {"b"}), std::vector<std::string>{"one"});
}

TEST(Diff, ShowsChangesWithTwoLinesAroundThem) {
  EXPECT_EQ(diff("a\nb\n", "a\nb\n"), "");
  EXPECT_EQ(diff("a\nb\nc\nd\ne\nf\ng\n", "A\nb\nc\nd\ne\nf\ng\nh\x1b!\n"),
            "@@\n-a\n+A\n b\n c\n@@\n f\n g\n+h !\n");
  EXPECT_EQ(diff("a\nb\nc\n", "a\nB\n"), "@@\n a\n-b\n-c\n+B\n");
  EXPECT_EQ(diff("", "a\n"), "@@\n+a\n");
  EXPECT_EQ(diff("a\n", ""), "@@\n-a\n");
}

TEST(YamlEdit, TextThatOnlyAForgivingReaderTakesIsRefusedAsAnError) {
  EXPECT_THROW(yaml_set("a:\u00A01\nb: 2\n", {"b"}, "3"), Error);
}

}  // namespace
}  // namespace kubefront::adopt
