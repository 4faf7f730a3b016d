#pragma once

#include "commands/signer/signer_state.h"
#include "proxy/client/objects.h"

namespace kubefront::signer {

// Answers the instances' requests, on a node that has the CAs' keys. Several signers share one
// record through the cluster, and each keeps a copy from which it can restore that. Every member
// throws Error.
class Signer {
 public:
  struct Decision {
    std::string request;   // its name
    std::string instance;  // empty if it was refused
    std::string refusal;
  };

  // The caller saves `state` afterwards, even after an Error.
  Signer(SignerState& state, const certs::CaSource& cas) : state_(state), cas_(cas) {}

  // Takes in what other signers have recorded. By default it logs in under the recorded name.
  void connect(std::string front_proxy_name = "");
  // Null until connect() has succeeded.
  const client::Objects* api() const { return api_ ? &*api_ : nullptr; }

  // These change this node's copy, and publish() then tells the cluster.
  void record(const certs::Order& order, const certs::RenewalRecord::Site& site);
  // `typed` is an instance's name, host or address. Returns the name.
  std::string retire(const std::string& typed);
  // True if they are news.
  bool note_own_cas();
  void publish();

  std::vector<Decision> answer_requests();
  certs::Order order() const;

 private:
  void read_record();
  void renew_all();
  // The name under which it is to be signed. Throws std::exception with the reason to refuse it.
  std::string judge(const certs::RenewalRequest& request) const;
  Decision answer(const nlohmann::json& object);
  void enrol(const certs::RenewalRecord::Instance& instance);
  void set_condition(const nlohmann::json& object, const std::string& type,
                     const std::string& message) const;

  SignerState& state_;
  const certs::CaSource& cas_;
  std::optional<client::Objects> api_;
  std::string record_version_;  // of the ConfigMap; empty if there is none
};

}  // namespace kubefront::signer
