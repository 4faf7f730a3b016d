#include "commands/setup/changes.h"

#include <fmt/core.h>

#include "files/error.h"
#include "files/strings.h"
#include "files/text_file.h"
#include "proxy/config/clusters.h"
#include "proxy/process/launch.h"
#include "tls/digest.h"
#include "tls/pki.h"

namespace kubefront::setup {
namespace {

constexpr std::string_view kMark = "# `kubefront join` wrote this, and keeps your edits.";

std::string with_mark(const std::string& text) {
  return fmt::format("{} ({:.12})\n{}", kMark, tls::to_hex(tls::sha256(text)), text);
}

std::string systemctl(std::vector<std::string> arguments, const std::string& unit) {
  arguments.insert(arguments.begin(), "systemctl");
  arguments.push_back(unit);
  try {
    return std::string(files::trim(process::output_of(std::move(arguments), {}, false)));
  } catch (const Error& error) {
    throw Error(
        fmt::format("{}; see `journalctl -u {}`, or add --no-service on a host without systemd",
                    error.what(), unit));
  }
}

}  // namespace

std::filesystem::path Target::config_file() const {
  if (cluster.empty()) return "/etc/kubefront/kubefront.yaml";
  return fmt::format("{}/{}.yaml", config::kClustersFolder, cluster);
}

std::filesystem::path Target::pki() const {
  return cluster.empty() ? "/etc/kubefront/pki" : config_file().replace_extension(".pki");
}

std::filesystem::path Target::state_dir() const {
  return cluster.empty() ? "/var/lib/kubefront" : "/var/lib/kubefront-clusters/" + cluster;
}

bool write_unless_edited(const std::filesystem::path& path, const std::string& text,
                         Changes& changes) {
  if (tls::is_present(path)) {
    const std::string present = files::read_text(path);
    if (present == with_mark(text)) return true;
    if (present != with_mark(present.substr(present.find('\n') + 1))) return false;
  }
  create_directories(path.parent_path());
  files::write_atomically(path, with_mark(text), 0644);
  changes.made.push_back("Wrote " + path.string());
  return true;
}

bool is_active(const std::string& unit) {
  return systemctl({"show", "--value", "--property=ActiveState"}, unit) == "active";
}

void bring_up(const std::string& unit, const std::string& verb, Changes& changes) {
  if (systemctl({"show", "--value", "--property=UnitFileState"}, unit) != "enabled") {
    systemctl({"--quiet", "enable"}, unit);
    changes.made.push_back("Enabled " + unit);
  }
  if (!is_active(unit)) {
    systemctl({"start"}, unit);
    changes.made.push_back("Started " + unit);
  } else if (!verb.empty()) {
    systemctl({verb}, unit);
    changes.made.push_back(fmt::format("Ran `systemctl {} {}`", verb, unit));
  }
}

}  // namespace kubefront::setup
