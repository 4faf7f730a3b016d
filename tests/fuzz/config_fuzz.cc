#include "files/error.h"
#include "proxy/config/load.h"
#include "proxy/config/rule_checks.h"
#include "tests/fuzz/fuzz.h"

using namespace kubefront;

void fuzz(std::string_view input) {
  try {
    const config::Config config = config::parse(input, {.config = "/etc/k.yaml"});
    require(!config.backends.empty() && !config.listen.empty(), "a valid config can serve");
    require(config.pki.empty() || config.pki.is_absolute(), "paths are absolute");
    for (const files::HostPort& backend : config.backends) {
      require(files::parse_host_port(backend.to_string()) == backend, "addresses read back");
    }
    for (const config::Rule& rule : config.rules) {
      require(rule.match.covers(rule.match), "a match covers itself");
      rule.match.allows_address("10.0.0.1");
    }
    config::check_rules(config);
  } catch (const Error& error) {
    const std::string_view message = error.what();
    require(message.starts_with("/etc/k.yaml"), "an error names the file");
    require(message.find('\n') == std::string_view::npos, "an error is one line");
  }
}
