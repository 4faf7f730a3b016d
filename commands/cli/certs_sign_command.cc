#include <fmt/format.h>

#include <thread>

#include "commands/cli/commands.h"
#include "commands/cli/setup_options.h"
#include "commands/cli/table.h"
#include "commands/signer/signer.h"
#include "proxy/base/log_format.h"

namespace kubefront::cli {
namespace {

using nlohmann::json;
using signer::Signer;

// Saves what the signer has learnt, however its work ends.
void with_signer(LocalSigner& local, const std::function<void(Signer&)>& work) {
  const certs::CaSource cas = local.read_cas();
  Signer signer(local.state, cas);
  try {
    signer.connect();
    work(signer);
  } catch (const std::exception&) {
    local.save();
    throw;
  }
  local.save();
}

void print_instances(const certs::RenewalRecord& record) {
  std::vector<Row> rows{{"INSTANCE", "ADDRESS", "EXPIRES", "NAMES AND CAS"}};
  for (const certs::RenewalRecord::Instance& each : record.instances) {
    const char* const standing = each.revision < record.revision ? "WAITING" : "current";
    rows.push_back({each.name, each.address, time_left(each.not_after - tls::unix_now()),
                    record.is_replaced(each) ? "REPLACED: retire it" : standing});
  }
  fmt::print("{}\n", rows.size() > 1
                         ? fmt::to_string(fmt::join(format_table(std::move(rows)), "\n"))
                         : "No instance has renewed yet.");
}

nlohmann::ordered_json to_json(const certs::RenewalRecord& record,
                               const std::vector<Signer::Decision>& decisions) {
  nlohmann::ordered_json report{
      {"requests", json::array()}, {"instances", json::array()}, {"retired", record.retired}};
  for (const auto& [request, instance, refusal] : decisions)
    report["requests"].push_back({{"name", request}, {"instance", instance}, {"refusal", refusal}});
  for (const certs::RenewalRecord::Instance& each : record.instances) {
    report["instances"].push_back({{"name", each.name},
                                   {"address", each.address},
                                   {"not_after", each.not_after},
                                   {"current", each.revision >= record.revision},
                                   {"replaced", record.is_replaced(each)}});
  }
  return report;
}

void print_round(const Arguments& arguments, const certs::RenewalRecord& record,
                 const std::vector<Signer::Decision>& decisions, bool has_new_cas) {
  if (arguments.value("--output") == "json") {
    return fmt::print("{}\n", to_json(record, decisions).dump(2, ' ', true));
  }
  if (has_new_cas) fmt::print("This node's CAs have changed, so every instance will renew.\n");
  for (const auto& [request, instance, refusal] : decisions) {
    fmt::print("{}\n",
               log::printable(refusal.empty() ? fmt::format("Signed {} for {}", request, instance)
                                              : fmt::format("Refused {}: {}", request, refusal)));
  }
  if (!arguments.has("--quiet")) print_instances(record);
}

std::vector<std::string> waiting_instances(const certs::RenewalRecord& record) {
  std::vector<std::string> names;
  for (const certs::RenewalRecord::Instance& each : record.instances) {
    if (each.revision < record.revision && !record.is_replaced(each)) names.push_back(each.name);
  }
  return names;
}

int sign(const Arguments& arguments) {
  // An instance looks at the record twice a minute.
  const TimePoint deadline = Clock::now() + (arguments.has("--wait") ? 3min : 0min);
  const setup::Target target = target_of(arguments);
  certs::RenewalRecord record;
  bool has_new_cas = false;
  std::vector<Signer::Decision> decisions;
  for (;; std::this_thread::sleep_for(1s)) {
    LocalSigner local(target, false);
    with_signer(local, [&](Signer& signer) {
      has_new_cas = signer.note_own_cas() || has_new_cas;
      signer.publish();
      std::ranges::move(signer.answer_requests(), std::back_inserter(decisions));
    });
    record = local.state.record;
    if (waiting_instances(record).empty() || Clock::now() >= deadline) break;
  }
  print_round(arguments, record, decisions, has_new_cas);
  if (!arguments.has("--wait") || waiting_instances(record).empty()) return kExitSuccess;
  throw Error(fmt::format("{} did not renew; run `kubefront doctor` there, or retire what is gone",
                          fmt::join(waiting_instances(record), ", ")));
}

int retire(const Arguments& arguments) {
  const setup::Target target = target_of(arguments);
  LocalSigner local(target, false);
  setup::Changes changes;
  std::string name;
  with_signer(local, [&](Signer& signer) {
    const std::vector<certs::RenewalRecord::Instance> before = local.state.record.instances;
    name = signer.retire(arguments.value("INSTANCE"));
    signer.publish();
    const auto instance = std::ranges::find(before, name, &certs::RenewalRecord::Instance::name);
    if (instance == before.end()) return;
    changes.made.push_back(fmt::format("Retired {}, which renews no more", name));
    changes.left.push_back(fmt::format(
        "Its key works until {}. Wipe that host; if the key has leaked, rotate the front-proxy CA.",
        tls::format_time(instance->not_after)));
  });
  print_changes(arguments, changes, {{"instance", name}}, stdout);
  return kExitSuccess;
}

}  // namespace

Command certs_sign_command() {
  return {.name = "certs sign",
          .summary = "Answer the instances' requests for new certificates",
          .description =
              "`kubefront init` puts this on a timer. It signs only for the holder of a valid\n"
              "front-proxy key, and only the names that `init` has recorded. It also tells the\n"
              "instances of a change to this node's CAs, and lists them.",
          .examples = {"kubefront certs sign"},
          .options = {{"--wait", "", "Go on until every instance has the present names and CAs"},
                      {"--quiet", "", "Do not list the instances"},
                      root_option(),
                      output_option()},
          .run = sign};
}

Command certs_retire_command() {
  return {.name = "certs retire",
          .summary = "Renew an instance's certificates no more",
          .description =
              "Run it on a node that has a signer. The other instances stop expecting that one.",
          .examples = {"kubefront certs retire lb2"},
          .options = {{.name = "INSTANCE",
                       .value_name = "INSTANCE",
                       .help = "Its name, host or address, as `certs sign` lists them",
                       .required = true},
                      root_option(),
                      output_option()},
          .run = retire};
}

}  // namespace kubefront::cli
