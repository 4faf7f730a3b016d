#pragma once

#include "proxy/config/load.h"
#include "tests/proxy/pipeline/rig.h"

namespace kubefront::pipeline {

// With rules, more users, and tokens that are reviewed.
class PolicyRig : public Rig {
 protected:
  // JWTs that claim to be system:serviceaccount:a:b.
  static std::string account_token(const std::string& signature = "c2ln") {
    return "e30.eyJzdWIiOiJzeXN0ZW06c2VydmljZWFjY291bnQ6YTpiIn0." + signature;
  }

  PolicyRig() { config_.review_tokens = true; }

  // The first `from_commands` of them stand for commands' rules.
  void set_rules(const std::string& yaml, size_t from_commands = 0) {
    std::vector<rules::RulePtr> actives;
    for (const config::Rule& rule :
         config::parse("backends: a\npki: /p\nrules:\n" + yaml, {.config = "/k"}).rules) {
      actives.push_back(std::make_shared<rules::ActiveRule>(
          rule, actives.size() < from_commands ? rules::Origin::kCommand : rules::Origin::kFile));
    }
    pipeline_.set_rules(std::make_shared<rules::RuleSet>(actives));
    clock_.settle();
  }
  rules::ActiveRule::Counts& counts(size_t rule) {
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
  // Clients' requests that a backend has, and has not answered whole.
  std::vector<fake::Stream*> running() {
    clock_.settle();
    std::vector<fake::Stream*> found;
    for (fake::Stream& call : network_.calls) {
      if (call.handler != nullptr && !is_review(call)) found.push_back(&call);
    }
    return found;
  }
  void answer_at_once() {
    network_.serve = [](fake::Stream& call) { call.respond(200); };
  }

  std::vector<tls::CertificatePtr> certificates_;
};

}  // namespace kubefront::pipeline
