#include <fmt/format.h>

#include "commands/cli/commands.h"
#include "commands/cli/control_client.h"
#include "commands/cli/rule_lines.h"
#include "commands/cli/table.h"
#include "proxy/admin/rule_json.h"
#include "proxy/base/log_format.h"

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
  select(MatchKey::kCertificate, "FILE", "One client certificate, or its SHA-256");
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

config::Match selected_match(const Arguments& arguments) {
  config::Match match;
  for (const MatchKey key : config::Match::kKeys) {
    for (const std::string& value : arguments.values(flag_of(key))) {
      try {
        match.add(key, value);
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
  return exit_code_for(reply);
}

// The selectors and the kind find the rule, so any throttle stands for the one that is set.
int remove_rule(const Arguments& arguments, const std::optional<config::Throttle>& throttle) {
  const config::Rule rule = admin::command_rule(selected_match(arguments), throttle);
  const ControlReply reply =
      ControlClient(arguments).change_rule("DELETE", {{"rule", admin::to_json(rule)}});
  if (print_if_json(arguments, reply)) return exit_code_for(reply);
  if (reply.at("changed") == true) {
    fmt::print("Removed rule {}: {}\n", rule.name, log::printable(rule.match.to_flags()));
    print_traffic(reply);
  } else {
    fmt::print("No command has set a {} with exactly these selectors; see `kubefront rules`.\n",
               rule.block ? "block" : "throttle");
  }
  return exit_code_for(reply);
}

int show_rules(const Arguments& arguments) {
  const ControlReply reply = ControlReply::parse(ControlClient(arguments).get("/rules"));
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
              "text. The rule is saved, and works while the API is down. It binds only traffic\n"
              "through this instance, so run the command on each.",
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
          .description = "Give the selectors that the block has, as `kubefront rules` shows them.",
          .examples = {"kubefront unblock --user system:serviceaccount:monitoring:agent"},
          .options = rule_options(),
          .run = [](const Arguments& arguments) { return remove_rule(arguments, std::nullopt); }};
}

Command unthrottle_command() {
  return {
      .name = "unthrottle",
      .summary = "Remove a throttle",
      .description = "Give the selectors that the throttle has, as `kubefront rules` shows them.",
      .examples = {"kubefront unthrottle --user ci-runner"},
      .options = rule_options(),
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
