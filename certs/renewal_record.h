#pragma once

#include <nlohmann/json.hpp>

#include "certs/issue.h"

// What the signers and the instances tell each other through the API. Anyone with the right can
// write those objects, so each message is signed with a key that the API does not hand out.
// Everything here throws std::exception.
namespace kubefront::certs {

struct Sealed {
  std::string text;
  std::string signature;  // in base64
};

// What `init` has recorded, and what the signers have done since. The front-proxy CA signs it.
struct RenewalRecord {
  // What an instance's set is to be.
  struct Terms {
    bool operator==(const Terms&) const = default;

    std::vector<std::string> sans;
    std::string front_proxy_name;
    std::string key_type;
    int64_t lifetime = 0;                                  // in seconds
    std::string cluster_cas, client_cas, front_proxy_cas;  // in PEM; the second may be empty
  };
  // What goes into the next join file. The last three may be empty.
  struct Site {
    bool operator==(const Site&) const = default;

    std::string endpoint;
    std::vector<std::string> peers;
    std::string virtual_ip;
    std::string metrics;
  };
  struct Instance {
    bool operator==(const Instance&) const = default;

    std::string name;
    std::string address;
    int64_t not_after = 0;
    int64_t revision = 0;  // under which it asked last
  };

  Sealed seal(EVP_PKEY* front_proxy_ca_key) const;
  // Throws unless one of `front_proxy_cas` has signed it.
  static RenewalRecord open(const Sealed& sealed, const Certificates& front_proxy_cas);
  bool operator==(const RenewalRecord&) const = default;
  // Whether another of `instances` has asked from its address since, as a rebuilt host does.
  bool is_replaced(const Instance& instance) const;

  // Both only go up. The second does so when every instance is to renew.
  int64_t serial = 0;
  int64_t revision = 0;
  Terms terms;
  Site site;
  std::vector<Instance> instances;   // in the order in which they last asked
  std::vector<std::string> retired;  // names
};

// These names are a stored format. A reader ignores those that it does not know.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sealed, text, signature)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RenewalRecord::Terms, sans, front_proxy_name, key_type, lifetime,
                                   cluster_cas, client_cas, front_proxy_cas)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RenewalRecord::Site, endpoint, peers, virtual_ip, metrics)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RenewalRecord::Instance, name, address, not_after, revision)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RenewalRecord, serial, revision, terms, site, instances, retired)

// An instance asks for a new set. Its present front-proxy key signs this. It names no SAN.
struct RenewalRequest {
  // In seconds. Kubernetes keeps an answered request this long, so nobody can file it again.
  static constexpr int64_t kLifetime = 3600;

  Sealed seal(const tls::KeyPair& front_proxy) const;
  // Throws unless the key of `presented` has signed it. Nothing else is judged here.
  static RenewalRequest open(const Sealed& sealed);

  int64_t time = 0;
  std::string host;
  std::string address;  // where its peers reach it
  int64_t revision = 0;
  Keys keys;
  Certificates presented;  // open() fills this in
};

// The certificates alone, in PEM, as a CertificateSigningRequest can hold them.
std::string answer_of(const CertificateSet& set);
// Throws unless they are for these keys, and as `terms` say.
CertificateSet set_from_answer(const std::string& answer, const Keys& keys,
                               const RenewalRecord::Terms& terms);

}  // namespace kubefront::certs
