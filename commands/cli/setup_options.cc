#include "commands/cli/setup_options.h"

#include <fmt/core.h>

#include <thread>

#include "commands/cli/certs_options.h"
#include "proxy/base/clock.h"
#include "proxy/base/log_format.h"
#include "proxy/config/clusters.h"

namespace kubefront::cli {

Option root_option() {
  return {"--root", "DIR", "Take this folder for /, as for an image; it starts no service"};
}

Option no_service_option() {
  return {"--no-service", "", "Only write files"};
}

setup::Target target_of(const Arguments& arguments) {
  return {weakly_canonical(absolute(std::filesystem::path(arguments.value("--root", "/")))),
          !arguments.has("--root") && !arguments.is_given("--no-service"),
          arguments.declares("--cluster")
              ? arguments.parse("--cluster", config::parse_cluster_name).value_or("")
              : ""};
}

void print_changes(const Arguments& arguments, const setup::Changes& changes,
                   nlohmann::ordered_json more, std::FILE* out) {
  if (arguments.value("--output") == "json") {
    more.update(
        {{"changed", !changes.made.empty()}, {"changes", changes.made}, {"left", changes.left}});
    return fmt::print(out, "{}\n",
                      more.dump(2, ' ', true, nlohmann::json::error_handler_t::replace));
  }
  for (const std::string& line : changes.made) fmt::print(out, "{}\n", log::printable(line));
  if (changes.made.empty()) fmt::print(out, "Nothing has changed.\n");
  if (!changes.left.empty()) fmt::print(out, "\nLeft to do:\n");
  for (const std::string& line : changes.left) fmt::print(out, "- {}\n", log::printable(line));
}

LocalSigner::LocalSigner(const setup::Target& target, bool may_be_new) : target_(target) {
  const std::filesystem::path folder = signer::SignerState::folder_under(target.root);
  if (!may_be_new && !signer::SignerState::load(folder))
    throw Error(
        "this host has no signer; run this on a control-plane node, after `kubefront init` there");
  // The timer's run is short.
  for (const TimePoint deadline = Clock::now() + 30s; !lock_;
       std::this_thread::sleep_for(lock_ ? 0ms : 100ms)) {
    try {
      lock_.emplace(folder);
    } catch (const certs::FolderUpdate::Busy&) {
      if (Clock::now() > deadline) throw;
    }
  }
  state = saved_ = signer::SignerState::load(folder).value_or(signer::SignerState());
}

certs::CaSource LocalSigner::read_cas() const {
  Arguments::Values values;
  for (const Option& option : ca_options()) values[option.name];
  for (const auto& [flag, path] : state.ca_flags) values[flag] = {target_.root / path};
  return cli::read_cas(Arguments(values), {});
}

bool LocalSigner::save() {
  if (state == saved_ || !lock_) return false;
  state.save(*lock_);
  saved_ = state;
  return true;
}

}  // namespace kubefront::cli
