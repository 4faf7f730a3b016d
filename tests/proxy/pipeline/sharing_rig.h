#pragma once

#include "proxy/kube/url.h"
#include "tests/proxy/pipeline/policy_rig.h"
#include "tests/proxy/pipeline/watch_rig.h"

namespace kubefront::pipeline {

inline std::string from(int version, int timeout = 600, const std::string& path = kPods) {
  return fmt::format("{}?watch=1&resourceVersion={}&timeoutSeconds={}", path, version, timeout);
}

inline std::string changes(int first, int last) {
  std::string text;
  for (int version = first; version <= last; ++version) text += event("MODIFIED", version);
  return text;
}

class Sharing : public PolicyRig {
 protected:
  explicit Sharing(size_t workers = 1) : PolicyRig(workers) { config_.review_tokens = false; }

  Request& open(const std::string& user, const std::string& target = from(1),
                const Fields& fields = {}) {
    Request& watch = send(connect_as(user), "GET", target, fields);
    call().answer(200, kJson);
    if (joins_at_once_) let_them_join();
    return watch;
  }
  void let_them_join() { pass(500ms); }
  fake::Stream& upstream() {
    const std::vector<fake::Stream*> streams = running();
    EXPECT_EQ(streams.size(), 1U);
    return *streams.at(0);
  }
  void emit(const std::string& events) {
    upstream().write(events);
    clock_.settle();
  }
  bool asks_from(int version) {
    return kube::query_value(call().target().substr(kPods.size() + 1), "resourceVersion")->text() ==
           std::to_string(version);
  }
  bool is_shared(const std::string& first, const std::string& second, const Fields& fields = {}) {
    Request& one = open("a", first, fields);
    Request& other = open("b", second, fields);
    const bool shared = running().size() == 1;
    leave(one);
    leave(other);
    pass(250ms);
    return shared;
  }
  void open_many(int count) {
    joins_at_once_ = false;
    for (int i = 0; i < count; ++i) open("a");
    let_them_join();
  }

  bool joins_at_once_ = true;
};

}  // namespace kubefront::pipeline
