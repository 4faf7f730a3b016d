#include "proxy/discovery/cache.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "files/error.h"
#include "files/text_file.h"
#include "files/yaml_file.h"

namespace kubefront::discovery {
namespace {

constexpr std::string_view kKind = "KubefrontBackends";
constexpr int kVersion = 1;

// Empty if there is no file, or a blank one.
std::string read_own_file(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return {};
  std::string text = files::read_text(path);
  if (text.find_first_not_of(" \n") == std::string::npos) return {};
  if (text.find(kKind) == std::string::npos) {
    throw Error(
        fmt::format("{} is not a kubefront cache: delete it, or give discovery.cache another path",
                    path.string()));
  }
  return text;
}

}  // namespace

std::vector<files::HostPort> load_cache(const std::filesystem::path& path) {
  const std::string text = read_own_file(path);
  if (text.empty()) return {};
  std::vector<files::HostPort> backends;
  try {
    const YAML::Node cache = files::parse_yaml(text, path.string()).at(0);
    if (const int version = cache["version"].as<int>(); version != kVersion) {
      throw Error(fmt::format("it has version {}, and this kubefront reads {}", version, kVersion));
    }
    for (const std::string& entry : cache["backends"].as<std::vector<std::string>>()) {
      const files::HostPort backend = files::parse_host_port(entry);
      if (!backend.is_ip()) throw Error(entry + " is not an IP address");
      backends.push_back(backend);
    }
  } catch (const std::exception& error) {
    throw Error(fmt::format("{} will be written anew: {}", path.string(), error.what()));
  }
  return backends;
}

void save_cache(const std::filesystem::path& path, const std::vector<files::HostPort>& backends) {
  std::vector<std::string> entries;
  entries.reserve(backends.size());
  for (const files::HostPort& backend : backends)
    entries.push_back('"' + backend.to_string() + '"');
  const std::string text =
      fmt::format("{{\"kind\": \"{}\", \"version\": {}, \"backends\": [{}]}}\n", kKind, kVersion,
                  fmt::join(entries, ", "));
  if (read_own_file(path) == text) return;
  std::error_code reported_by_the_write;
  std::filesystem::create_directories(path.parent_path(), reported_by_the_write);
  files::write_atomically(path, text, 0644);
}

}  // namespace kubefront::discovery
