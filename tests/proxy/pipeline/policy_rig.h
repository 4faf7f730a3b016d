#pragma once

#include "proxy/config/load.h"
#include "tests/proxy/pipeline/rig.h"

namespace kubefront::pipeline {

inline const std::string kAccount = "system:serviceaccount:a:b";

// With rules, more users, and tokens that are reviewed.
class PolicyRig : public Rig {
 protected:
  // JWTs that claim to be system:serviceaccount:a:b, of the issuer `local` or `other`.
  static std::string account_token(const std::string& signature = "c2ln") {
    return "e30.eyJzdWIiOiJzeXN0ZW06c2VydmljZWFjY291bnQ6YTpiIiwiaXNzIjoibG9jYWwifQ." + signature;
  }
  static std::string foreign_token(const std::string& signature = "c2ln") {
    return "e30.eyJzdWIiOiJzeXN0ZW06c2VydmljZWFjY291bnQ6YTpiIiwiaXNzIjoib3RoZXIifQ." + signature;
  }

  explicit PolicyRig(size_t workers = 1) : Rig(workers) { config_.review_tokens = true; }

  // The first `from_commands` of them stand for commands' rules.
  void set_rules(const std::string& yaml, size_t from_commands = 0) {
    std::vector<admit::RulePtr> actives;
    for (const config::Rule& rule :
         config::parse("backends: a\npki: /p\nrules:\n" + yaml, {.config = "/k"}).rules) {
      actives.push_back(std::make_shared<admit::ActiveRule>(
          rule, actives.size() < from_commands ? admit::Origin::kCommand : admit::Origin::kFile));
    }
    const auto rules = std::make_shared<admit::RuleSet>(actives);
    size_t applied = 0;
    for (Pipeline& worker : workers_) worker.set_rules(rules, [&applied] { ++applied; });
    while (applied < workers_.size()) clock_.settle();
    clock_.settle();
  }
  admit::ActiveRule::Tally& counts(size_t rule) {
    return pipeline_.rules()->rules().at(rule)->counts();
  }

  Connection& connect_as(const std::string& user, const std::vector<std::string>& groups = {},
                         std::string_view ip = "10.0.0.9") {
    X509* certificate =
        certificates_
            .emplace_back(sign({tls::Role::kClient, user}, key_.get(), ca_.get(), ca_key_.get()))
            .get();
    for (const std::string& group : groups) {
      X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), "O", MBSTRING_ASC,
                                 reinterpret_cast<const unsigned char*>(group.c_str()), -1, -1, 0);
    }
    X509_sign(certificate, ca_key_.get(), EVP_sha256());
    return connect(certificate, ip);
  }
  Request& send_token(const std::string& token, const std::string& target = kPods) {
    return send(connect(), "GET", target, {{"authorization", "Bearer " + token}});
  }

  static bool is_review(const fake::Stream& call) {
    return call.target().ends_with("/selfsubjectreviews");
  }
  static void name(fake::Stream& review, const std::string& user, const std::string& group = "g") {
    review.respond(201, R"({"status":{"userInfo":{"groups":[")" + group + R"("],"username":")" +
                            user + "\"}}}");
  }
  static void name_account(fake::Stream& review) {
    name(review, kAccount, "system:serviceaccounts");
  }
  // kubefront sends it for itself.
  static bool is_question(const fake::Stream& call) {
    return call.field("user-agent").starts_with("kubefront/");
  }
  size_t questions() {
    clock_.settle();
    return static_cast<size_t>(std::ranges::count_if(network_.calls, is_question));
  }
  // From then on the cluster's own service accounts need no review.
  void learn_local_signer() {
    send_token(account_token("first"), kPods + "/a");
    call().respond(200);
    name_account(call());
  }

  // Clients' requests that a backend has, and has not answered whole.
  std::vector<fake::Stream*> running() {
    clock_.settle();
    std::vector<fake::Stream*> found;
    for (fake::Stream& call : network_.calls) {
      if (call.handler != nullptr && !is_question(call)) found.push_back(&call);
    }
    return found;
  }
  void answer_at_once() {
    network_.serve = [](fake::Stream& call) { call.respond(200); };
  }

  std::vector<tls::CertificatePtr> certificates_;
};

}  // namespace kubefront::pipeline
