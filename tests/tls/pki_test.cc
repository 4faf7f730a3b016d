#include "tls/pki.h"

#include <openssl/pem.h>

#include "tests/files/encodings.h"
#include "tests/tls/scratch.h"
#include "tls/chain.h"
#include "tls/pem.h"
#include "tls/signing.h"

namespace kubefront::tls {
namespace {

namespace fs = std::filesystem;
using testing::fails_with;

KeyPair make_pair(Role role, const KeyPair* ca, int64_t seconds = 1000) {
  KeyPair pair{{}, generate_ecdsa_key()};
  const Profile profile{role, ca != nullptr ? "leaf" : "ca", {"*.example.com", "fd00::1"}};
  pair.chain.push_back(sign_certificate(profile, {1000, 1000 + seconds}, pair.key.get(),
                                        ca != nullptr ? ca->chain[0].get() : nullptr,
                                        ca != nullptr ? ca->key.get() : nullptr));
  return pair;
}

// PKCS#1 or SEC1 if `traditional`, else PKCS#8.
std::string encode(const EVP_PKEY* key, bool traditional, const EVP_CIPHER* cipher = nullptr) {
  const BioPtr bio(BIO_new(BIO_s_mem()));
  std::string passphrase = "secret";
  const auto write = traditional ? PEM_write_bio_PrivateKey_traditional : PEM_write_bio_PrivateKey;
  EXPECT_EQ(write(bio.get(), key, cipher, nullptr, 0, nullptr, passphrase.data()), 1);
  char* data = nullptr;
  const long size = BIO_get_mem_data(bio.get(), &data);
  return {data, static_cast<size_t>(size)};
}

std::string replace_newlines(const std::string& text, const std::string& with) {
  std::string result;
  for (const char c : text) result += c == '\n' ? with : std::string(1, c);
  return result;
}

// OpenSSL has ML-DSA from 3.5, as in the release and on Debian 13.
TEST(Signing, ACaWithAnMlDsaKeyVouchesWhereOpenSslHasThat) {
  KeyPair ca{{}, KeyPtr(EVP_PKEY_Q_keygen(nullptr, nullptr, "ML-DSA-65"))};
  ASSERT_EQ(ca.key != nullptr, OPENSSL_VERSION_PREREQ(3, 5));
  if (!ca.key) GTEST_SKIP() << "this OpenSSL has no ML-DSA";
  ca.chain.push_back(
      sign_certificate({Role::kAuthority, "ca"}, {1000, 2000}, ca.key.get(), nullptr, nullptr));
  EXPECT_TRUE(find_chain(make_pair(Role::kClient, &ca).chain, ca.chain, Usage::kClient));
}

TEST(Pem, ReadsEveryKeyEncodingAndRefusesEncryptedOnes) {
  for (const KeyPtr& key : {generate_ecdsa_key(), generate_rsa_key(1024)}) {
    for (const bool traditional : {false, true}) {
      EXPECT_EQ(EVP_PKEY_eq(parse_keys(encode(key.get(), traditional), "k").at(0).get(), key.get()),
                1);
      EXPECT_TRUE(fails_with("k:2: the key is encrypted", [&] {
        parse_keys("note\n" + encode(key.get(), traditional, EVP_aes_128_cbc()), "k");
      }));
    }
  }
}

TEST(Pem, ReadsBundlesAsPeopleAssembleThem) {
  const std::string one = to_pem(make_pair(Role::kAuthority, nullptr).chain);
  const KeyPair second = make_pair(Role::kAuthority, nullptr);
  const std::string two = to_pem(second.chain);
  const std::string both = one + two;
  for (const std::string& text : {
           "Bag Attributes\n  name: x\n-----\n" + one + "\n# next\n" + two + "the end",
           one + to_pem(second.key.get()) + two,
           one.substr(0, one.size() - 1) + two.substr(0, two.size() - 1),
           one + "\xEF\xBB\xBF" + two,
           replace_newlines(both, "\r\n"),
           replace_newlines(both, "  \n    "),
       }) {
    EXPECT_EQ(to_pem(parse_certificates(text, "f")), both) << text;
  }
}

TEST(Pem, RefusesABundleCutAtAnyByteOfABlock) {
  const std::string one = to_pem(make_pair(Role::kAuthority, nullptr).chain);
  for (size_t kept = 1; kept < one.size() - 1; ++kept) {
    const std::string text = one + one.substr(0, kept);
    EXPECT_TRUE(fails_with("cut short", [&] { parse_certificates(text, "f"); })) << kept;
  }
  EXPECT_TRUE(fails_with("f:1: the PEM block here is cut short",
                         [&] { parse_certificates(one.substr(0, 93) + one, "f"); }));
  EXPECT_TRUE(fails_with("no BEGIN", [&] { parse_certificates(one.substr(93) + one, "f"); }));
  EXPECT_TRUE(fails_with("f:1: the CERTIFICATE block here is damaged",
                         [&] { parse_certificates(std::string(one).erase(93, 65), "f"); }));
}

TEST(Pem, SaysWhatAWrongFileHolds) {
  const KeyPair pair = make_throwaway_pair();
  EXPECT_TRUE(fails_with("it is empty", [] { parse_certificates("\n", "f"); }));
  EXPECT_TRUE(fails_with("base64 -d", [] { parse_certificates("LS0tLS1CRUdJTiBDRVJU", "f"); }));
  EXPECT_TRUE(fails_with("holds a CERTIFICATE", [&] { parse_keys(to_pem(pair.chain), "f"); }));
}

TEST(Certificate, NamesHostsAsKubernetesClientsDo) {
  const KeyPair pair = make_pair(Role::kServer, nullptr);
  X509* certificate = pair.chain[0].get();
  EXPECT_EQ(sans_of(certificate), (std::vector<std::string>{"*.example.com", "fd00::1"}));
  for (const char* host : {"api.example.com", "API.example.com.", "fd00:0::1"}) {
    EXPECT_TRUE(names_host(certificate, host)) << host;
  }
  for (const char* host : {"example.com", "a.b.example.com", "ca", "fd00::2"}) {
    EXPECT_FALSE(names_host(certificate, host)) << host;
  }
}

struct PkiFolder : ::testing::Test {
  PkiFolder() {
    folder.write("ca.crt", to_pem(ca.chain));
    write("server", server);
    write("front-proxy-client", client);
  }

  void write(const std::string& name, const KeyPair& pair) const {
    folder.write(name + ".crt", to_pem(pair.chain));
    folder.write(name + ".key", to_pem(pair.key.get()));
  }

  Pki load(PkiNeed need = PkiNeed::kEverything) const { return load_pki(folder.path(), need); }

  std::string loaded_server() const {
    const Pki pki = load();
    return pki.serving ? to_pem(pki.serving->chain) : "";
  }

  testing::Scratch folder;
  KeyPair ca = make_pair(Role::kAuthority, nullptr, 5000);
  KeyPair other_ca = make_pair(Role::kAuthority, nullptr, 7000);
  KeyPair server = make_pair(Role::kServer, &ca, 9000);
  KeyPair client = make_pair(Role::kClient, &other_ca, 2000);
};

TEST_F(PkiFolder, ReportsDatesWithoutJudgingThem) {
  folder.write("ca.crt", to_pem(ca.chain) + to_pem(other_ca.chain));
  folder.write("client-ca.crt", to_pem(ca.chain));
  std::string ends;
  for (const Validity& each : validities(load())) {
    ends += each.name + "=" + std::to_string(each.not_after) + " ";
  }
  EXPECT_EQ(ends, "server=6000 front-proxy-client=3000 ca=8000 client-ca=6000 ");
}

TEST_F(PkiFolder, TakesClientCasFromTheirOwnFileIfThereIsOne) {
  EXPECT_EQ(to_pem(load().client_cas), to_pem(ca.chain));
  fs::create_symlink("elsewhere", folder / "client-ca.crt");
  EXPECT_TRUE(fails_with("client-ca.crt", [&] { load(); }));
  folder.write("elsewhere", to_pem(other_ca.chain));
  EXPECT_EQ(to_pem(load().client_cas), to_pem(other_ca.chain));
}

TEST_F(PkiFolder, ReadsOneFileWithKeyAndChainInAnyOrderAndEncoding) {
  fs::remove(folder / "server.key");
  const std::string text = to_pem(ca.chain) + encode(server.key.get(), true) + to_pem(server.chain);
  const std::string crlf = replace_newlines(text, "\r\n");
  std::vector<std::string> saved =
      wide_encodings(u"subject=café 上\r\n" + std::u16string(crlf.begin(), crlf.end()));
  saved.insert(saved.end(), {"\uFEFF" + crlf, "# caf\xE9\n" + text, replace_newlines(text, "\r")});
  for (const std::string& bytes : saved) {
    folder.write("server.crt", bytes);
    EXPECT_EQ(loaded_server(), to_pem(server.chain) + to_pem(ca.chain));
  }
}

TEST_F(PkiFolder, RefusesHalfOfANewSet) {
  const KeyPair renewed = make_pair(Role::kServer, &other_ca);
  folder.write("server.crt", to_pem(renewed.chain));
  EXPECT_TRUE(fails_with("does not match", [&] { load(); }));
  write("server", renewed);
  EXPECT_TRUE(fails_with("does not chain", [&] { load(); }));
  folder.write("ca.crt", to_pem(other_ca.chain));
  EXPECT_EQ(loaded_server(), to_pem(renewed.chain));
  write("front-proxy-client", renewed);
  EXPECT_TRUE(fails_with("clientAuth", [&] { load(); }));
}

TEST_F(PkiFolder, NeedsOnlyTheCaForPassthrough) {
  fs::remove(folder / "server.crt");
  EXPECT_TRUE(fails_with("server.crt does not exist", [&] { load(); }));
  EXPECT_TRUE(load(PkiNeed::kCaOnly).front_proxy);
  fs::remove(folder / "front-proxy-client.crt");
  EXPECT_FALSE(load(PkiNeed::kCaOnly).front_proxy);
}

TEST_F(PkiFolder, HasAFingerprintOfItsContent) {
  const std::string first = pki_fingerprint(folder.path());
  write("server", server);
  folder.write("notes.txt", "unrelated");
  EXPECT_EQ(pki_fingerprint(folder.path()), first);
  folder.write("client-ca.crt", "");
  EXPECT_NE(pki_fingerprint(folder.path()), first);
  EXPECT_NE(pki_fingerprint(folder / "absent"), first);
}

}  // namespace
}  // namespace kubefront::tls
