#include "proxy/client/kubeconfig.h"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <yaml-cpp/binary.h>

#include <fstream>

#include "files/error.h"
#include "tls/pem.h"

namespace kubefront::client {
namespace {

std::string base64(const std::string& text) {
  const std::vector<unsigned char> bytes(text.begin(), text.end());
  return YAML::EncodeBase64(bytes.data(), bytes.size());
}

class KubeconfigTest : public testing::Test {
 protected:
  KubeconfigTest() { std::filesystem::create_directories(folder_); }
  ~KubeconfigTest() override { std::filesystem::remove_all(folder_); }

  std::filesystem::path write(const std::string& name, const std::string& text) const {
    std::ofstream(folder_ / name) << text;
    return folder_ / name;
  }

  Server load(const std::string& cluster, const std::string& user) const {
    return load_kubeconfig(write("config", fmt::format(R"(
clusters: [{{name: c, cluster: {{{}}}}}]
users: [{{name: u, user: {{{}}}}}]
contexts: [{{name: x, context: {{cluster: c, user: u}}}}]
current-context: x
)",
                                                       cluster, user)));
  }

  static void expect_error(const std::function<void()>& action, const std::string& part) {
    try {
      action();
      ADD_FAILURE() << "no error with " << part;
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find(part), std::string::npos) << error.what();
    }
  }

  const std::filesystem::path folder_ = fmt::format("{}kubeconfig{}", testing::TempDir(), getpid());
  const tls::KeyPair pair_ = tls::make_throwaway_pair();
  const std::string certificate_ = tls::to_pem(pair_.chain);
  const std::string key_ = tls::to_pem(pair_.key.get());
  const std::string server_ = "server: 'https://cp1:6443'";
};

TEST_F(KubeconfigTest, ReadsEmbeddedData) {
  const Server server = load(
      server_ + ", tls-server-name: kubernetes, certificate-authority-data: " +
          base64(certificate_ + certificate_),
      "client-certificate-data: " + base64(certificate_) + ", client-key-data: " + base64(key_));
  EXPECT_EQ(server.address.to_string(), "cp1:6443");
  EXPECT_EQ(server.name, "kubernetes");
  EXPECT_EQ(server.security, Security::kVerifiedTls);
  EXPECT_EQ(server.cas->size(), 2);
  EXPECT_EQ(tls::to_pem(server.credentials.certificate->chain), certificate_);
}

TEST_F(KubeconfigTest, ReadsTheKubeletsCombinedFileByARelativePath) {
  write("current.pem", certificate_ + key_);
  const Server server = load(server_, "client-certificate: current.pem, client-key: current.pem");
  EXPECT_EQ(tls::to_pem(server.credentials.certificate->key.get()), key_);
}

TEST_F(KubeconfigTest, ATokenFileWinsAndIsReadAnew) {
  EXPECT_EQ(load(server_, "token: inline, exec: null").credentials.token, "inline");
  for (const std::string token : {"first", "second"}) {
    write("token", token + "\r\n");
    EXPECT_EQ(load(server_, "token: inline, tokenFile: token").credentials.token, token);
  }
}

TEST_F(KubeconfigTest, ReadsPasswordsImpersonationAndSavedOidcTokens) {
  const Credentials credentials =
      load(server_,
           "username: admin, password: example, as: alice, as-groups: [a, b], "
           "as-user-extra: {x/y: [z]}")
          .credentials;
  const decltype(credentials.headers) wanted{{"authorization", "Basic " + base64("admin:example")},
                                             {"impersonate-extra-x%2fy", "z"},
                                             {"impersonate-group", "a"},
                                             {"impersonate-group", "b"},
                                             {"impersonate-user", "alice"}};
  EXPECT_EQ(credentials.headers, wanted);
  EXPECT_EQ(load(server_, "auth-provider: {name: oidc, config: {id-token: t}}").credentials.token,
            "t");
  EXPECT_EQ(load(server_, "token: t, exec: {command: absent}").credentials.token, "t");
}

TEST_F(KubeconfigTest, ReadsAProxyUrl) {
  const ForwardProxy proxy =
      load(server_ + ", proxy-url: 'socks5://me:p%40ss@[::1]/'", "").proxy.value();
  EXPECT_EQ(proxy.protocol, ForwardProxy::Protocol::kSocks5);
  EXPECT_EQ(proxy.address.to_string(), "[::1]:1080");
  EXPECT_EQ(proxy.user + " " + proxy.password, "me p@ss");
  expect_error([&] { load(server_ + ", proxy-url: 'ftp://proxy'", ""); }, "must start with");
}

TEST_F(KubeconfigTest, ReadsAnyServerUrl) {
  const Server gateway = load("server: 'https://Gateway/k8s/C-1/'", "");
  EXPECT_EQ(gateway.address.to_string(), "gateway:443");
  EXPECT_EQ(gateway.path_prefix, "/k8s/C-1");
  const Server insecure = load("server: 'https://[::1]:6443', insecure-skip-tls-verify: true", "");
  EXPECT_EQ(insecure.address.host, "::1");
  EXPECT_EQ(insecure.security, Security::kUnverifiedTls);
}

TEST_F(KubeconfigTest, NeverGuessesAmongContexts) {
  const auto path = write("config", R"(
clusters: [{name: a, cluster: {server: a}}, {name: b, cluster: {server: b}}]
contexts: [{name: one, context: {cluster: a}}, {name: two, context: {cluster: b}}]
)");
  EXPECT_EQ(load_kubeconfig(path, "two").address.host, "b");
  expect_error([&] { load_kubeconfig(path); }, "no context is chosen");
  expect_error([&] { load_kubeconfig(path, "three"); }, "it has no context");
}

TEST_F(KubeconfigTest, NamesWhatIsWrong) {
  const std::string own = "client-certificate-data: " + base64(certificate_);
  const std::string other_key = base64(tls::to_pem(tls::make_throwaway_pair().key.get()));
  const std::vector<std::pair<std::string, std::string>> users = {
      {"exec: {command: aws}", "does not support `exec`"},
      {R"(token: t, as: "a\r\nb: c")", "control character"},
      {"auth-provider: {name: gcp}", "run kubectl once"},
      {"client-certificate-data: DATA+OMITTED", "--raw"},
      {"client-certificate-data: '%%'", "not base64"},
      {"client-certificate-data: QUJé", "not base64"},
      {own, "go together"},
      {own + ", client-key-data: " + other_key, "client-key-data"},
      {R"(token: "a\r\nX-Remote-User: b")", "one word"},
      {"token: [a]", "line 3: `token` must be one value"},
      {"tokenFile: absent", "absent"}};
  for (const auto& user : users) expect_error([&] { load(server_, user.first); }, user.second);
  expect_error([&] { load(R"(server: "https://cp1/a b\r\nc")", ""); }, "one word");
  expect_error([&] { load("", ""); }, "no `server`");
  expect_error([&] { load("server: 'http://cp1'", ""); }, "must be https");
  expect_error([&] { load_kubeconfig(write("config", "kind: Pod")); }, "is it a kubeconfig?");
  expect_error([&] { load_kubeconfig(write("config", "")); }, "one YAML document");
}

}  // namespace
}  // namespace kubefront::client
