#include "commands/adopt/backup.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "files/error.h"
#include "files/text_file.h"
#include "tls/certificate.h"

namespace kubefront::adopt {
namespace {

using nlohmann::json;

constexpr const char* kKind = "KubefrontBackup";
constexpr int kVersion = 1;
constexpr size_t kLargestFile = size_t{32} << 20;

bool is_taken(const std::filesystem::path& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(path, ignored));
}

// As the backup of a run that was cut short does.
bool already_undoes(const std::filesystem::path& path, const Plan& plan) {
  try {
    const Backup backup = load_backup(path);
    return backup.cluster_id == plan.cluster_id &&
           std::ranges::all_of(plan.changes, [&](const Change& change) {
             return std::ranges::count(backup.entries,
                                       Backup::Entry{change.map.id.to_string(), change.key,
                                                     change.before(), change.after}) > 0;
           });
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

void save_backup(const std::filesystem::path& path, const Plan& plan) {
  if (is_taken(path)) {
    if (already_undoes(path, plan)) return;
    throw Error(fmt::format("{} exists; give --backup a new file", path.string()));
  }
  json backup{{"kind", kKind}, {"version", kVersion}, {"cluster", plan.cluster_id}};
  for (const Change& change : plan.changes) {
    backup["changes"].push_back(
        {{"object", json::parse(change.map.json)}, {"key", change.key}, {"written", change.after}});
  }
  if (plan.apiservers) {
    json& list = backup["apiservers"] = json::array();
    for (const files::HostPort& address : *plan.apiservers) list.push_back(address.to_string());
  }
  files::write_atomically(path, backup.dump(2) + "\n", 0600);
}

Backup load_backup(const std::filesystem::path& path) {
  const std::string text = files::read_text(path, kLargestFile);
  try {
    const json file = json::parse(text);
    if (file.at("kind") == kKind && file.at("version") == kVersion) {
      Backup backup{.cluster_id = file.at("cluster")};
      for (const json& change : file.at("changes")) {
        const json& object = change.at("object");
        const client::ObjectName id{object.at("metadata").at("namespace"),
                                    object.at("metadata").at("name")};
        const std::string key = change.at("key");
        backup.entries.push_back(
            {id.to_string(), key, object.at("data").at(key), change.at("written")});
      }
      if (file.contains("apiservers")) {
        std::vector<files::HostPort>& list = backup.apiservers.emplace();
        for (const json& each : file.at("apiservers")) {
          list.push_back(files::parse_host_port(each.get<std::string>()));
        }
      }
      return backup;
    }
  } catch (const std::exception&) {
    // Reported below, like any other file of the wrong shape.
  }
  throw Error(fmt::format("{} is damaged, or not a backup that this `kubefront adopt` can read",
                          path.string()));
}

std::filesystem::path new_backup_path() {
  std::string time = tls::format_time(tls::unix_now());
  std::erase_if(time, [](char c) { return c == ':' || c == '-'; });
  std::filesystem::path path = fmt::format("kubefront-adopt-{}.json", time);
  for (int n = 2; is_taken(path); ++n) path = fmt::format("kubefront-adopt-{}-{}.json", time, n);
  return path;
}

}  // namespace kubefront::adopt
