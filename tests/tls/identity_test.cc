#include "tls/identity.h"

#include <gtest/gtest.h>
#include <openssl/err.h>

#include <map>

#include "tls/certificate.h"
#include "tls/signing.h"

namespace kubefront::tls {
namespace {

using namespace std::string_literals;

constexpr int64_t kDay = 86400;
constexpr const char* kUid = "1.3.6.1.4.1.57683.2";

struct Attribute {
  const char* type;
  std::string bytes;
  int encoding = V_ASN1_UTF8STRING;
};

using Extensions = std::vector<std::pair<const char*, const char*>>;

struct Spec {
  std::vector<Attribute> subject = {{"CN", "alice"}};
  Extensions extensions;
  int from_day = -1;
  int to_day = 1;
  const EVP_MD* digest = EVP_sha256();
  long version = X509_VERSION_3;
  long serial = 1;
  std::shared_ptr<EVP_PKEY> key;
};

struct Made {
  std::shared_ptr<X509> certificate;
  std::shared_ptr<EVP_PKEY> key;
};

Made make(const Spec& spec, const Made* issuer) {
  Made made{CertificatePtr(X509_new()), spec.key ? spec.key : generate_ecdsa_key()};
  X509* certificate = made.certificate.get();
  if (issuer == nullptr) issuer = &made;
  X509_set_version(certificate, spec.version);
  ASN1_INTEGER_set(X509_get_serialNumber(certificate), spec.serial);
  for (const auto& [type, bytes, encoding] : spec.subject) {
    EXPECT_EQ(X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), type, encoding,
                                         reinterpret_cast<const unsigned char*>(bytes.data()),
                                         static_cast<int>(bytes.size()), -1, 0),
              1);
  }
  X509_set_issuer_name(certificate, X509_get_subject_name(issuer->certificate.get()));
  X509_gmtime_adj(X509_getm_notBefore(certificate), spec.from_day * kDay);
  X509_gmtime_adj(X509_getm_notAfter(certificate), spec.to_day * kDay);
  X509_set_pubkey(certificate, made.key.get());
  for (const auto& [name, value] : spec.extensions) {
    const Handle<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_nconf(nullptr, nullptr, name, value));
    EXPECT_TRUE(extension && X509_add_ext(certificate, extension.get(), -1) == 1) << name;
  }
  EXPECT_GT(X509_sign(certificate, issuer->key.get(), spec.digest), 0);
  made.certificate = CertificatePtr(X509_dup(certificate));  // as if from the wire
  return made;
}

Spec ca_spec(const std::string& name, Extensions more = {}, const char* constraints = "CA:TRUE") {
  more.emplace_back("basicConstraints", constraints);
  return {.subject = {{"CN", name}}, .extensions = more, .from_day = -100, .to_day = 100};
}

std::optional<Identity> verify(const std::vector<Made>& presented, const std::vector<Made>& cas) {
  std::vector<CertificatePtr> anchors;
  std::vector<CertificatePtr> chain;
  anchors.reserve(cas.size());
  chain.reserve(presented.size());
  for (const Made& ca : cas) anchors.push_back(share(ca.certificate.get()));
  for (const Made& link : presented) chain.push_back(share(link.certificate.get()));
  ERR_clear_error();
  std::optional<Identity> identity = ClientVerifier(anchors).verify(chain);
  EXPECT_EQ(ERR_peek_error(), 0U) << "a leftover error would fail the handshake";
  return identity;
}

Identity identify(const std::vector<Made>& presented, const std::vector<Made>& cas) {
  return verify(presented, cas).value_or(Identity{.user = "(invalid)"});
}

class ClientCertificate : public ::testing::Test {
 protected:
  Identity of(const Spec& leaf) const { return identify({make(leaf, &root_)}, {root_}); }
  bool accepts(const Spec& leaf) const { return verify({make(leaf, &root_)}, {root_}).has_value(); }

  bool accepts_through(const Spec& intermediate_spec, const Spec& leaf = {}) const {
    const Made intermediate = make(intermediate_spec, &root_);
    return verify({make(leaf, &intermediate), intermediate}, {root_}).has_value();
  }

  static bool accepts_under(const Spec& root_spec) {
    const Made root = make(root_spec, nullptr);
    return verify({make({}, &root)}, {root}).has_value();
  }

  const Made& root() const { return root_; }

 private:
  Made root_ = make(ca_spec("kubernetes"), nullptr);
};

TEST_F(ClientCertificate, GivesTheLastNameEachGroupAndTheUid) {
  const Identity identity = of({.subject = {{"O", "dev,ops"},
                                            {"CN", "first"},
                                            {"OU", "unit"},
                                            {"O", ""},
                                            {"O", "Zürich team"},
                                            {"CN", "alice"},
                                            {kUid, "u-1"}}});
  EXPECT_EQ(identity.user, "alice");
  EXPECT_EQ(identity.groups, (std::vector<std::string>{"dev,ops", "Zürich team"}));
  EXPECT_EQ(identity.uid, "u-1");
  EXPECT_TRUE(identity.credential_id.starts_with("X509SHA256="));
  EXPECT_EQ(identity.credential_id.size(), 11U + 64U);
}

TEST_F(ClientCertificate, ReadsEachStringTypeAsUtf8) {
  EXPECT_EQ(of({.subject = {{"CN", "\0J\0\xfc\0r\0g"s, V_ASN1_BMPSTRING}}}).user, "Jürg");
  EXPECT_EQ(of({.subject = {{"CN", "\0J\0o\0\0"s, V_ASN1_BMPSTRING}}}).user, "Jo");
  EXPECT_EQ(of({.subject = {{"CN", "J\xfcrg", V_ASN1_T61STRING}}}).user, "Jürg");
  EXPECT_EQ(of({.subject = {{"CN", "a@b", V_ASN1_IA5STRING}}}).user, "a@b");
  EXPECT_EQ(of({.subject = {{"CN", "R&D *", V_ASN1_PRINTABLESTRING}}}).user, "R&D *");
  EXPECT_FALSE(accepts({.subject = {{"CN", "a@b", V_ASN1_PRINTABLESTRING}}}));
  EXPECT_FALSE(accepts({.subject = {{"CN", "J\xfcrg", V_ASN1_IA5STRING}}}));
  EXPECT_FALSE(accepts({.subject = {{"CN", "\0\0\0a"s, V_ASN1_UNIVERSALSTRING}}}));
}

TEST_F(ClientCertificate, RefusesNamesThatAHeaderWouldChange) {
  for (const std::string& bad : {"admin "s, " admin"s, "admin\t"s, "a\r\nb"s, "a\0b"s, "a\x7f"s}) {
    EXPECT_FALSE(accepts({.subject = {{"CN", bad}}})) << bad;
    EXPECT_FALSE(accepts({.subject = {{"CN", "alice"}, {"O", bad}}})) << bad;
    EXPECT_FALSE(accepts({.subject = {{"CN", "alice"}, {kUid, bad}}})) << bad;
  }
}

TEST_F(ClientCertificate, NeedsANameAndAtMostOneUid) {
  EXPECT_FALSE(accepts({.subject = {{"O", "system:masters"}}}));
  EXPECT_FALSE(accepts({.subject = {{"CN", "alice"}, {"CN", ""}}}));
  EXPECT_FALSE(accepts({.subject = {{"CN", "alice"}, {kUid, ""}}}));
  EXPECT_FALSE(accepts({.subject = {{"CN", "alice"}, {kUid, "1"}, {kUid, "1"}}}));
  EXPECT_FALSE(verify({}, {root()}));
}

TEST_F(ClientCertificate, JudgesExtendedKeyUsageAlongTheChain) {
  const std::map<const char*, bool> cases = {{"clientAuth", true},
                                             {"serverAuth,clientAuth", true},
                                             {"anyExtendedKeyUsage", true},
                                             {"serverAuth", false},
                                             {"1.2.3.4", false}};
  for (const auto& [usage, expected] : cases) {
    const Extensions extensions = {{"extendedKeyUsage", usage}};
    EXPECT_EQ(accepts({.extensions = extensions}), expected) << usage;
    EXPECT_EQ(accepts_through(ca_spec("sub", extensions)), expected) << usage;
    EXPECT_EQ(accepts_under(ca_spec("root", extensions)), expected) << usage;
  }
}

TEST_F(ClientCertificate, JudgesKeyUsageOfIssuersOnly) {
  EXPECT_TRUE(accepts({.extensions = {{"keyUsage", "critical,keyEncipherment"}}}));
  EXPECT_TRUE(accepts({.extensions = {{"nsCertType", "server"}}}));
  EXPECT_TRUE(accepts_through(ca_spec("sub", {{"keyUsage", "keyCertSign"}})));
  EXPECT_FALSE(accepts_through(ca_spec("sub", {{"keyUsage", "digitalSignature"}})));
  EXPECT_FALSE(accepts_under(ca_spec("root", {{"keyUsage", "digitalSignature"}})));
}

TEST_F(ClientCertificate, LetsOnlyAuthoritiesSign) {
  const Spec version_one = {.subject = {{"CN", "old"}}, .version = X509_VERSION_1};
  EXPECT_FALSE(accepts_through({.subject = {{"CN", "bob"}}}));
  EXPECT_FALSE(accepts_through(ca_spec("sub", {}, "CA:FALSE")));
  EXPECT_FALSE(accepts_through(version_one));
  EXPECT_FALSE(accepts_under({.subject = {{"CN", "bob"}}}));
  EXPECT_TRUE(accepts_under(version_one));
  EXPECT_TRUE(accepts(version_one));
}

TEST_F(ClientCertificate, RefusesWhatGoCannotReadOrTrust) {
  EXPECT_FALSE(accepts({.digest = EVP_sha1()}));
  EXPECT_FALSE(accepts({.digest = EVP_sha224()}));
  EXPECT_TRUE(accepts({.digest = EVP_sha512()}));
  EXPECT_FALSE(accepts({.serial = -1}));
  EXPECT_FALSE(accepts({.extensions = {{"1.2.3.4", "critical,DER:0500"}}}));
  EXPECT_TRUE(accepts({.extensions = {{"1.2.3.4", "DER:0500"}}}));
  EXPECT_FALSE(accepts({.extensions = {{"1.2.3.4", "DER:0500"}, {"1.2.3.4", "DER:0500"}}}));
  EXPECT_FALSE(accepts({.extensions = {{"extendedKeyUsage", "DER:0500"}}}));

  Spec old = ca_spec("old");
  old.digest = EVP_sha1();
  EXPECT_FALSE(accepts_through(old));
  EXPECT_TRUE(accepts_under(old)) << "an anchor's own signature does not count";
  Spec odd_curve = ca_spec("odd");
  odd_curve.key = generate_ecdsa_key("secp256k1");
  EXPECT_FALSE(accepts_through(odd_curve));
}

TEST_F(ClientCertificate, ObeysPathLengthsNameConstraintsAndPolicies) {
  const Made strict = make(ca_spec("strict", {}, "CA:TRUE,pathlen:0"), &root());
  const Made below = make(ca_spec("below"), &strict);
  EXPECT_TRUE(verify({make({}, &strict), strict}, {root()}));
  EXPECT_FALSE(verify({make({}, &below), below, strict}, {root()}));

  const Spec fenced = ca_spec("sub", {{"nameConstraints", "critical,permitted;DNS:example.com"}});
  EXPECT_TRUE(accepts_through(fenced, {.subject = {{"CN", "node.example.org"}}}));
  EXPECT_TRUE(accepts_through(fenced, {.extensions = {{"subjectAltName", "DNS:a.example.com"}}}));
  EXPECT_FALSE(accepts_through(fenced, {.extensions = {{"subjectAltName", "DNS:example.org"}}}));

  const std::pair policy("certificatePolicies", "DER:3007300506032a0304");
  const Spec demanding = ca_spec("sub", {{"policyConstraints", "requireExplicitPolicy:0"}, policy});
  EXPECT_FALSE(accepts_through(demanding));
  EXPECT_TRUE(accepts_through(demanding, {.extensions = {policy}}));
}

TEST_F(ClientCertificate, TakesAnyCertificateInTheFileAsAnAnchor) {
  const Made intermediate = make(ca_spec("sub"), &root());
  const Made leaf = make({}, &intermediate);
  EXPECT_TRUE(verify({leaf}, {intermediate}));
  EXPECT_TRUE(verify({leaf}, {leaf}));
  EXPECT_TRUE(verify({leaf, root(), intermediate, intermediate}, {root()}));
  EXPECT_FALSE(verify({leaf}, {root()}));
  EXPECT_FALSE(verify({make({}, &root())}, {intermediate}));
  EXPECT_FALSE(verify({make({}, &intermediate)}, {leaf})) << "the same name and serial";
}

TEST_F(ClientCertificate, RefusesAForeignCaOfTheSameName) {
  const Made foreign = make(ca_spec("kubernetes"), nullptr);
  const Made leaf = make({}, &foreign);
  EXPECT_FALSE(verify({leaf, foreign}, {root()}));
  EXPECT_FALSE(verify({leaf, make({}, &root())}, {root()}));
  EXPECT_TRUE(verify({leaf}, {root(), foreign}));
  EXPECT_TRUE(verify({leaf}, {foreign, root()}));
}

TEST_F(ClientCertificate, MatchesIssuerNamesByteForByte) {
  Spec respelled = ca_spec("Kubernetes");
  respelled.key = root().key;
  const Made issuer = make(respelled, nullptr);
  EXPECT_FALSE(verify({make({}, &issuer)}, {root()}));
}

TEST_F(ClientCertificate, ReportsTheWindowOfTheWholeChain) {
  Spec lapsed = ca_spec("sub");
  lapsed.to_day = -2;
  const Made intermediate = make(lapsed, &root());
  const Made leaf = make({.from_day = -5}, &intermediate);
  const Identity identity = identify({leaf, intermediate}, {root()});
  EXPECT_EQ(identity.user, "alice");
  EXPECT_EQ(identity.window.not_before, window_of(leaf.certificate.get()).not_before);
  EXPECT_EQ(identity.window.not_after, window_of(intermediate.certificate.get()).not_after);
}

TEST_F(ClientCertificate, PrefersThePathThatIsValidNowAndLastsLongest) {
  const auto reissued = [&](int from_day, int to_day) {
    Spec spec = ca_spec("kubernetes");
    spec.key = root().key;
    spec.from_day = from_day;
    spec.to_day = to_day;
    return make(spec, nullptr);
  };
  const Made leaf = make({.from_day = -50, .to_day = 500}, &root());
  std::vector<Made> bundle = {reissued(-90, -1), reissued(-9, 2), root(), reissued(5, 900)};
  for (size_t i = 0; i < bundle.size(); ++i) {
    EXPECT_EQ(identify({leaf}, bundle).window.not_after,
              window_of(root().certificate.get()).not_after);
    std::rotate(bundle.begin(), bundle.begin() + 1, bundle.end());
  }
}

TEST_F(ClientCertificate, EndsOnCrossSignedLoops) {
  Spec spec_a = ca_spec("a");
  spec_a.key = generate_ecdsa_key();
  const Made a = make(spec_a, &root());
  const Made b = make(ca_spec("b"), &a);
  std::vector<Made> presented = {make({}, &b), make(spec_a, &b), b, a};
  EXPECT_TRUE(verify(presented, {root()}));
  presented[0] = make({}, nullptr);
  presented.insert(presented.end(), 200, a);
  presented.insert(presented.end(), 200, b);
  EXPECT_FALSE(verify(presented, {root()}));
}

}  // namespace
}  // namespace kubefront::tls
