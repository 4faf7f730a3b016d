#include <fmt/format.h>

#include "commands/cli/commands.h"
#include "commands/cli/control_client.h"
#include "commands/cli/instance_lines.h"
#include "commands/cli/rule_lines.h"
#include "commands/cli/table.h"
#include "files/strings.h"
#include "files/text_file.h"
#include "proxy/admin/rule_json.h"
#include "proxy/base/log_format.h"
#include "proxy/client/kubeconfig.h"
#include "tls/certificate.h"
#include "tls/pem.h"

namespace kubefront::cli {
namespace {

using config::MatchKey;
using ControlReply = ControlClient::Json;

// The selectors, then `more`, then what all of these commands take.
std::vector<Option> rule_options(const std::vector<Option>& more = {}) {
  std::vector<Option> options;
  const auto select = [&](MatchKey key, const char* value_name, const char* help) {
    options.push_back(
        {.name = flag_of(key), .value_name = value_name, .help = help, .repeatable = true});
  };
  select(MatchKey::kUser, "NAME", "A user, as `kubefront top` shows it");
  select(MatchKey::kGroup, "NAME", "A group");
  select(MatchKey::kCertificate, "FILE", "A certificate, a kubeconfig that has one, or a SHA-256");
  select(MatchKey::kAddress, "IP", "An address or a network");
  select(MatchKey::kAgent, "TEXT", "A User-Agent");
  select(MatchKey::kVerb, "VERB", "Such as list or watch");
  select(MatchKey::kApiGroup, "NAME", "Such as apps or core");
  select(MatchKey::kResource, "NAME", "Such as secrets or pods/exec");
  select(MatchKey::kNamespace, "NAME", "A namespace");
  select(MatchKey::kPath, "PATH", "A URL's path");
  return join_options({options, more, Instance::options(), {output_option()}});
}

Option for_option() {
  return {"--for", "DURATION", "End it after this long, such as 1h"};
}

Option force_option() {
  return {.name = "--force", .help = "Even if it hits all nodes or administrators"};
}

Option name_argument() {
  return {"NAME", "NAME", "The rule's name, in place of its selectors"};
}

// A certificate usually leaks inside a kubeconfig. Anything else is left to the match.
std::string certificate_in(const std::string& value) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(value, ignored)) return value;
  const std::string text = files::read_text(value);
  if (text.find("contexts") == std::string::npos || tls::holds_certificate(text)) return value;
  const auto pair = client::load_kubeconfig(value).credentials.certificate;
  if (!pair) throw Error(value + " logs in with no certificate; block its user with --user");
  return tls::sha256_of(pair->chain.front().get());
}

bool has_selectors(const Arguments& arguments) {
  return std::ranges::any_of(config::Match::kKeys,
                             [&](MatchKey key) { return arguments.has(flag_of(key)); });
}

config::Match selected_match(const Arguments& arguments) {
  config::Match match;
  for (const MatchKey key : config::Match::kKeys) {
    for (const std::string& value : arguments.values(flag_of(key))) {
      try {
        match.add(key, key == MatchKey::kCertificate ? certificate_in(value) : value);
      } catch (const Error& error) {
        throw Error(flag_of(key) + ": " + error.what());
      }
    }
  }
  if (match.empty()) throw UsageError("say which requests are meant, as with --user NAME");
  return match;
}

config::Throttle chosen_throttle(const Arguments& arguments) {
  using config::Throttle;
  if (!arguments.has("--rate") && !arguments.has("--concurrent")) {
    throw UsageError("give --rate, --concurrent or both");
  }
  Throttle throttle;
  for (const auto& option : {std::pair{"--rate", &Throttle::set_rate},
                             {"--concurrent", &Throttle::set_concurrent},
                             {"--per", &Throttle::set_per}}) {
    arguments.parse(option.first, [&](const std::string& text) {
      (throttle.*option.second)(text);
      return true;
    });
  }
  return throttle;
}

int32_t parse_lifetime(const std::string& text) {
  constexpr std::chrono::days kLongest{3650};
  const auto lifetime = std::chrono::ceil<std::chrono::seconds>(files::parse_duration(text));
  if (lifetime.count() == 0 || lifetime > kLongest)
    throw Error("give from 1s to 3650d, or leave it out for no end");
  return static_cast<int32_t>(lifetime.count());
}

// True if that is what was asked for.
bool print_if_json(const Arguments& arguments, const ControlReply& reply) {
  if (arguments.value("--output") != "json") return false;
  fmt::print("{}\n", reply.dump(2, ' ', true));
  return true;
}

void print_traffic(const ControlReply& reply) {
  const ControlReply& rate = reply.at("traffic").at("requests_per_second");
  const ControlReply& open = reply.at("traffic").at("open");
  const double all = rate.at("all");
  const double matched = rate.at("matched");
  fmt::print(
      "It matches {} of the last 10 s of traffic ({:.1f} of {:.1f} requests a second), and {:.0f} "
      "of {:.0f} that were open.\n",
      percent(all > 0 ? matched / all : 0), matched, all, open.at("matched").get<double>(),
      open.at("all").get<double>());
}

int set_rule(const Arguments& arguments, const std::optional<config::Throttle>& throttle) {
  const config::Rule rule = admin::command_rule(selected_match(arguments), throttle);
  const int32_t seconds = arguments.parse("--for", parse_lifetime).value_or(0);
  const ControlReply reply = ControlClient(arguments).change_rule(
      "PUT",
      {{"rule", admin::to_json(rule)}, {"seconds", seconds}, {"force", arguments.has("--force")}});
  if (print_if_json(arguments, reply)) return exit_code_for(reply);
  fmt::print("{} rule {}: {} {}, {}\n", reply.at("changed") == true ? "Set" : "Kept", rule.name,
             rule.describe_action(), log::printable(rule.match.to_flags()),
             seconds > 0 ? "for " + arguments.value("--for") : "until it is removed");
  print_traffic(reply);
  print_holders(reply);
  return exit_code_for(reply);
}

ControlReply named_rule(const Arguments& arguments, const std::string& kind) {
  if (has_selectors(arguments)) throw UsageError("give the rule's name or its selectors, not both");
  const std::string name(files::trim(arguments.value("NAME")));
  const std::string other = kind == "block" ? "throttle" : "block";
  if (name.starts_with(other + ":"))
    throw UsageError(fmt::format("that is a {0}; use `kubefront un{0}`", other));
  return {{"name", name}};
}

// The selectors and the kind find the rule, so any throttle stands for the one that is set.
int remove_rule(const Arguments& arguments, const std::optional<config::Throttle>& throttle) {
  const std::string kind = throttle ? "throttle" : "block";
  const ControlReply change =
      arguments.has("NAME")
          ? named_rule(arguments, kind)
          : ControlReply{
                {"rule", admin::to_json(admin::command_rule(selected_match(arguments), throttle))}};
  const ControlReply reply = ControlClient(arguments).change_rule("DELETE", change);
  if (print_if_json(arguments, reply)) return exit_code_for(reply);
  if (reply.at("changed") == true) {
    fmt::print("Removed rule {}: {}\n", reply.at("name").get<std::string>(),
               log::printable(reply.value("selectors", "")));
    print_traffic(reply);
    print_holders(reply);
  } else {
    fmt::print("No command has set a {} with {}; see `kubefront rules`.\n", kind,
               arguments.has("NAME") ? "this name" : "exactly these selectors");
  }
  return exit_code_for(reply);
}

int show_rules(const Arguments& arguments) {
  const ControlReply reply = ControlReply::parse(ControlClient(arguments).get("/rules"));
  warn_of_unanswered(instances_in(reply));
  if (print_if_json(arguments, reply)) return kExitSuccess;
  const std::vector<std::string> lines =
      rule_table(nlohmann::json(reply.at("rules")), reply.at("now"));
  fmt::print("{}\n",
             lines.empty() ? "There are no rules." : fmt::to_string(fmt::join(lines, "\n")));
  return kExitSuccess;
}

}  // namespace

Command block_command() {
  return {.name = "block",
          .summary = "Refuse a caller's requests, and end its watches and tunnels",
          .description =
              "A request must match each kind of selector that is given, and `*` stands for any\n"
              "text. The rule is saved, and works while the API is down. It holds on all\n"
              "instances; if one cannot be reached, the command exits with 1.",
          .examples = {"kubefront block --user system:serviceaccount:monitoring:agent --for 1h",
                       "kubefront block --certificate leaked.crt"},
          .options = rule_options({for_option(), force_option()}),
          .run = [](const Arguments& arguments) { return set_rule(arguments, std::nullopt); }};
}

Command throttle_command() {
  return {.name = "throttle",
          .summary = "Limit a caller's rate, or how much it has open",
          .description =
              "A request beyond the limit waits for up to 1 s, and then gets a 429. Selectors\n"
              "work as in `kubefront block`. The same ones again replace the earlier throttle.",
          .examples = {"kubefront throttle --user ci-runner --rate 10",
                       "kubefront throttle --group batch --verb list --concurrent 2 --per user"},
          .options = rule_options({{"--rate", "N", "Requests a second, such as 10 or 0.5"},
                                   {"--concurrent", "N", "Requests and watches open at once"},
                                   {.name = "--per",
                                    .value_name = "KEY",
                                    .help = "One limit for each: rule (default), user, address",
                                    .choices = names_of<config::Throttle::Per>()},
                                   for_option(),
                                   force_option()}),
          .run = [](const Arguments& arguments) {
            return set_rule(arguments, chosen_throttle(arguments));
          }};
}

Command unblock_command() {
  return {.name = "unblock",
          .summary = "Remove a block",
          .description = "Give the block's name or its selectors, as `kubefront rules` shows them.",
          .examples = {"kubefront unblock block:a8a5d4494c",
                       "kubefront unblock --user system:serviceaccount:monitoring:agent"},
          .options = rule_options({name_argument()}),
          .run = [](const Arguments& arguments) { return remove_rule(arguments, std::nullopt); }};
}

Command unthrottle_command() {
  return {
      .name = "unthrottle",
      .summary = "Remove a throttle",
      .description = "Give the throttle's name or its selectors, as `kubefront rules` shows them.",
      .examples = {"kubefront unthrottle --user ci-runner"},
      .options = rule_options({name_argument()}),
      .run = [](const Arguments& arguments) { return remove_rule(arguments, config::Throttle()); }};
}

Command rules_command() {
  return {.name = "rules",
          .summary = "Show the rules in force, and what each has done",
          .description = "They are shown in the order in which they apply.",
          .examples = {"kubefront rules", "kubefront rules -o json"},
          .options = join_options({Instance::options(), {output_option()}}),
          .run = show_rules};
}

}  // namespace kubefront::cli
