#include <gtest/gtest.h>

#include "proxy/config/load.h"
#include "proxy/trust/trial.h"
#include "tls/signing.h"

namespace kubefront::trust {
namespace {

using enum Standing;
using tls::Policy;
using Standings = std::vector<Standing>;

constexpr std::nullopt_t kNoWitness = std::nullopt;
const std::string kName = "CN=kubernetes";

class ClientCas : public testing::Test {
 protected:
  ClientCas() { pki_.front_proxy_cas.push_back(make("front-proxy-ca", new_key())); }

  EVP_PKEY* new_key() { return keys_.emplace_back(tls::generate_ecdsa_key()).get(); }
  static tls::CertificatePtr make(const std::string& name, EVP_PKEY* key, X509* issuer = nullptr) {
    return tls::sign_certificate({tls::Role::kAuthority, name}, {0, tls::unix_now() + 60}, key,
                                 issuer, key);
  }
  void hold(const std::string& name) { pki_.client_cas.push_back(make(name, new_key())); }

  Standings judge(std::vector<std::string> listed, std::vector<std::optional<bool>> witnesses) {
    listed.emplace_back("CN=front-proxy-ca");
    verdict_ = judge_client_cas(pki_, {listed, std::move(witnesses)});
    Standings standings;
    for (const auto& ca : pki_.client_cas) standings.push_back(verdict_.standing_of(ca));
    return standings;
  }

  std::vector<tls::KeyPtr> keys_;
  tls::Pki pki_;
  CaVerdict verdict_;
};

TEST_F(ClientCas, AWitnessDecidesAndTheListCountsTheRest) {
  hold("kubernetes");
  hold("kubernetes");
  EXPECT_EQ(judge({kName}, {false, true}), (Standings{kDropped, kProven}));
  EXPECT_EQ(judge({kName}, {kNoWitness, true}), (Standings{kDropped, kProven}));
  EXPECT_EQ(judge({kName, kName}, {kNoWitness, true}), (Standings{kListed, kProven}));
  EXPECT_EQ(judge({kName}, {false, kNoWitness}), (Standings{kDropped, kListed}));
  EXPECT_EQ(judge({kName}, {kNoWitness, kNoWitness}), (Standings{kInDoubt, kInDoubt}));
  EXPECT_EQ(judge({}, {kNoWitness, kNoWitness}), (Standings{kDropped, kDropped}));
  EXPECT_TRUE(verdict_.lacking.empty());
}

TEST_F(ClientCas, AServerThatListsNothingDropsNothing) {
  hold("kubernetes");
  EXPECT_EQ(judge_client_cas(pki_, {{}, {kNoWitness}}).standing_of(pki_.client_cas[0]), kListed);
}

TEST_F(ClientCas, ACaThatWasRenewedWithItsKeyIsOne) {
  hold("kubernetes");
  pki_.client_cas.push_back(make("kubernetes", keys_.back().get()));
  EXPECT_EQ(judge({kName}, {kNoWitness, kNoWitness}), (Standings{kListed, kListed}));
  hold("kubernetes");
  EXPECT_EQ(judge({kName, kName}, {true, true, kNoWitness}),
            (Standings{kProven, kProven, kListed}));
}

TEST_F(ClientCas, AnIntermediateStaysWhileAnythingAboveItMayBeTrusted) {
  const tls::CertificatePtr root = make("root", new_key());
  pki_.client_cas.push_back(make("issuing", new_key(), root.get()));
  EXPECT_EQ(judge({"CN=root"}, {kNoWitness}), Standings{kListed});
  EXPECT_EQ(judge({"CN=above the root"}, {kNoWitness}), Standings{kInDoubt});
  EXPECT_EQ(judge({}, {kNoWitness}), Standings{kDropped});
}

TEST_F(ClientCas, WhatTheyListBeyondOursIsLacking) {
  hold("kubernetes");
  judge({kName, kName, "CN=corp"}, {true});
  EXPECT_EQ(verdict_.lacking, (std::set<std::string>{kName, "CN=corp"}));
  judge({kName}, {false});
  EXPECT_EQ(verdict_.lacking, std::set{kName});
  EXPECT_EQ(problems_of(pki_, verdict_).size(), 2U);
}

TEST_F(ClientCas, OneApiserverThatTrustsACaKeepsIt) {
  hold("kubernetes");
  judge({kName}, {true});
  const CaVerdict trusting = verdict_;
  judge({}, {false});
  verdict_.merge(trusting);
  EXPECT_EQ(verdict_.standing_of(pki_.client_cas[0]), kProven);
}

TEST(Trial, ASetThatWorksStaysUntilItsSuccessorWorksWhereverItDoes) {
  using enum Login;
  const auto switches = [](const std::vector<std::pair<Login, Login>>& current_and_next) {
    std::vector<TrialLogins> logins;
    logins.reserve(current_and_next.size());
    for (const auto& [current, next] : current_and_next)
      logins.push_back({{"a", 1}, current, next});
    return objection_to_switching(logins).empty();
  };
  EXPECT_TRUE(switches({{kUnknown, kAccepted}, {kUnknown, kUnknown}}));
  EXPECT_TRUE(switches({{kUnknown, kAccepted}, {kRefused, kRefused}}));
  EXPECT_TRUE(switches({{kRefused, kRefused}}));
  EXPECT_FALSE(switches({{kUnknown, kAccepted}, {kAccepted, kRefused}}));
  EXPECT_FALSE(switches({{kRefused, kRefused}, {kUnknown, kUnknown}}));
  EXPECT_FALSE(switches({{kUnknown, kUnknown}}));
  EXPECT_FALSE(switches({}));
}

config::Tls keys(const std::string& yaml) {
  return config::parse("backends: a\npki: /p\ntls: {" + yaml + "}", {.config = "/k"}).tls;
}

Policy refused_by(const std::string& yaml) {
  return Policy::everything() - keys(yaml).allowed();
}

TEST(TlsKeys, TakeTheValuesOfTheApiserversFlags) {
  for (const char* version : {"VersionTLS13", "1.3", "TLSv1.3", "tls13", "TLS 1.3", "TLS1_3"})
    EXPECT_EQ(refused_by(std::string("min_version: ") + version).describe(), "TLS 1.2") << version;
  EXPECT_EQ(refused_by("min_version: VersionTLS12").describe(), "nothing");
  EXPECT_EQ(
      refused_by("cipher_suites: 'TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,TLS_ECDHE_ECDSA_WITH_"
                 "CHACHA20_POLY1305,TLS_RSA_WITH_AES_256_GCM_SHA384,TLS_RSA_WITH_3DES_EDE_CBC_SHA'")
          .describe(),
      "TLS 1.2 with AES_256_GCM");
  EXPECT_EQ(
      refused_by("cipher_suites: [tls_aes_256_gcm_sha384, TLS_AES_128_GCM_SHA256]").describe(),
      "TLS 1.2, TLS 1.3 with CHACHA20_POLY1305");
  EXPECT_EQ(refused_by("curves: [4588, X25519, CurveP256, secp384r1]").describe(), "P-521");
}

TEST(TlsKeys, RefuseWhatTheyCannotMean) {
  for (const char* yaml :
       {"min_version: VersionTLS11", "min_version: 3", "curves: X448",
        "cipher_suites: AES128-GCM-SHA256", "cipher_suites: TLS_RSA_WITH_AES_128_CBC_SHA"}) {
    EXPECT_THROW(keys(yaml), std::runtime_error) << yaml;
  }
}

TEST(TlsPolicy, IsWhatTheKeysAndTheApiserversBothAllow) {
  const Policy only_p384 = Policy::tls13_suites() | Policy::from_curve("P-384");
  EXPECT_EQ(serving_policy(keys(""), policy_to_follow(only_p384)), only_p384);
  EXPECT_EQ(serving_policy(keys("curves: P-256"), only_p384).describe(), "TLS 1.3, P-256");
  EXPECT_EQ(policy_to_follow(Policy::everything() - Policy::post_quantum_curve()),
            Policy::everything());
  EXPECT_EQ(policy_to_follow(Policy::tls12_suites()), Policy::everything());
}

}  // namespace
}  // namespace kubefront::trust
