#include "commands/cli/cluster_option.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "proxy/base/log_format.h"
#include "proxy/config/load.h"

namespace kubefront::cli {
namespace {

void refuse_beside_cluster(const Arguments& arguments, const std::string& rival) {
  if (arguments.has("--cluster") && arguments.is_given(rival))
    throw UsageError("give --cluster or " + rival + ", not both");
}

Arguments with_clusters_path(const Arguments& arguments, const std::string& replaced) {
  refuse_beside_cluster(arguments, replaced);
  const std::filesystem::path file = file_of_cluster(arguments.value("--cluster"));
  if (replaced == "--config") return arguments.with(replaced, file);
  const std::filesystem::path pki = config::load({.config = file}).pki;
  if (pki.empty()) throw Error(file.string() + " has no `pki`; set it there");
  return arguments.with(replaced, pki);
}

int run_on_cluster(const Command& command, const Arguments& arguments) {
  const std::string cluster = log::printable(arguments.value("--cluster"));
  if (!arguments.declares("--output") || arguments.value("--output") != "json") {
    std::FILE* out = arguments.is_given("--link") ? stderr : stdout;
    fmt::print(out, "Cluster: {}\n", cluster);
    std::fflush(out);
  }
  try {
    return command.run(arguments);
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    throw Error(fmt::format("cluster {}: {}", cluster, error.what()));
  }
}

[[noreturn]] void refuse_to_guess(const Arguments& arguments,
                                  const std::vector<HostInstance>& instances) {
  std::string choices;
  for (const HostInstance& each : instances) {
    if (!each.cluster.empty() || arguments.declares("--state-dir"))
      choices += "\n  " + log::printable(each.flag());
  }
  throw UsageError(
      fmt::format("this host has {} instances, so say which one is meant, with --config FILE{}{}",
                  instances.size(), choices.empty() ? "" : " or one of:", choices));
}

}  // namespace

Command with_cluster_option(Command command, const std::string& replaced) {
  const bool is_needed =
      std::exchange(std::ranges::find(command.options, replaced, &Option::name)->required, false);
  command.options.push_back(
      {"--cluster", "NAME", "One of this host's clusters, in place of " + replaced});
  command.run = [inner = command, replaced, is_needed](const Arguments& arguments) {
    if (arguments.has("--cluster"))
      return run_on_cluster(inner, with_clusters_path(arguments, replaced));
    if (is_needed && !arguments.has(replaced))
      throw UsageError(replaced + " is required, or --cluster");
    return inner.run(arguments);
  };
  return command;
}

Command with_choice_of_instance(Command command, ForAll for_all) {
  command = with_cluster_option(std::move(command), "--config");
  command.run = [run = command.run, for_all = std::move(for_all)](const Arguments& arguments) {
    for (const char* name : {"--state-dir", "--admin"}) refuse_beside_cluster(arguments, name);
    for (const char* name : {"--cluster", "--config", "--state-dir", "--admin"}) {
      if (arguments.is_given(name)) return run(arguments);
    }
    const std::vector<HostInstance> instances = host_instances();
    if (instances.size() > 1) {
      if (!for_all || arguments.is_given("--link")) refuse_to_guess(arguments, instances);
      return for_all(arguments, instances);
    }
    const bool is_cluster = !instances.empty() && !instances.front().cluster.empty();
    return run(is_cluster ? arguments.with("--cluster", instances.front().cluster) : arguments);
  };
  return command;
}

std::string with_cluster_key(std::string json, const std::string& cluster) {
  if (cluster.empty() || !json.starts_with('{')) return json;
  using Json = nlohmann::ordered_json;
  Json named{{"cluster", cluster}};
  named.update(Json::parse(json));
  return named.dump(2, ' ', true, Json::error_handler_t::replace) + "\n";
}

}  // namespace kubefront::cli
