#pragma once

#include <nlohmann/json.hpp>
#include <string>

#include "commands/cli/instance.h"

namespace kubefront::cli {

// Talks to the control socket of a running proxy; admin::ControlServer lists the routes. Every
// call throws Error if that fails.
class ControlClient {
 public:
  using Json = nlohmann::ordered_json;

  explicit ControlClient(const Arguments& arguments) : instance_(arguments) {}
  explicit ControlClient(const config::Config& config) : instance_(config) {}
  explicit ControlClient(Instance instance) : instance_(std::move(instance)) {}

  std::string get(const std::string& target) const { return call("GET", target); }
  // `target` has a query.
  Json change(const std::string& method, const std::string& target) const;
  Json change_rule(const std::string& method, const Json& rule) const;

  const Instance& instance() const { return instance_; }

 private:
  std::string call(const std::string& method, const std::string& target) const;

  Instance instance_;
};

// Says so, and fails, if a change that was answered is not in force and saved on every instance.
int exit_code_for(const ControlClient::Json& change);
// If there are several instances, says which have it.
void print_holders(const ControlClient::Json& change);

// `--link` prints the status page's address with its secret, in place of a command's usual output.
Option link_option();
bool print_link_if_asked(const Arguments& arguments);

}  // namespace kubefront::cli
