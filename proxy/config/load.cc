#include "proxy/config/load.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <span>

#include "files/error.h"
#include "files/strings.h"
#include "files/text_file.h"
#include "files/yaml_file.h"
#include "proxy/config/cross_check.h"
#include "proxy/config/keys.h"
#include "proxy/config/read_rules.h"
#include "tls/digest.h"

namespace kubefront::config {
namespace {

using files::quote;

constexpr size_t kMaxListItems = 1000;

std::string unknown_key(const std::string& name, const std::string& typed) {
  if (name == "apiVersion" || name == "kind") {
    return fmt::format(
        "unknown key {}: this looks like a Kubernetes or kubeadm file, not a "
        "kubefront config",
        quote(name));
  }
  const std::string nearest = nearest_key(name);
  const size_t dot = nearest.find('.');
  std::string where;
  if (dot != std::string::npos) {
    where = fmt::format(" ({} indented under {})", nearest.substr(dot + 1), nearest.substr(0, dot));
  } else if (name != typed) {
    where = " (not indented)";
  }
  return fmt::format("unknown key {}; did you mean {}{}?", quote(name), quote(nearest), where);
}

// Any word could be a host's name, so a line of another program's would pass for several hosts.
void refuse_foreign_line(std::string_view text) {
  const auto is_bare = [](const std::string& word) {
    return word.find_first_of(".:") == std::string::npos;
  };
  const auto is_keyword = [](const std::string& word) {
    return word == "server" || word == "check" || word == "backup" || word == "weight";
  };
  for (const std::string& item : files::split_list(text, ",\n")) {
    const std::vector<std::string> words = files::split_list(item, " \t");
    const bool is_mixed =
        std::ranges::any_of(words, is_bare) && !std::ranges::all_of(words, is_bare);
    if (words.size() > 1 && (is_mixed || std::ranges::any_of(words, is_keyword))) {
      throw Error(fmt::format(
          "{} is not one address; write only HOST:PORT, with a comma between two of them",
          quote(item)));
    }
  }
}

class Loader {
 public:
  // With `only`, it passes over all other keys, and so over their mistakes.
  explicit Loader(std::span<const std::string_view> only = {}) : only_(only) {}

  void read_file(std::string_view text, const std::filesystem::path& path) {
    file_ = path.string();
    config_.file = absolute(path);
    config_.file_digest = tls::to_hex(tls::sha256(text));
    folder_ = config_.file.parent_path();
    const std::vector<YAML::Node> documents = files::parse_yaml(text, file_);
    if (documents.size() > 1) {
      refuse(documents[1], "a second YAML document starts here; remove the `---` to join them");
    }
    if (!documents.empty()) read_section("", documents[0]);
  }

  void read_flag(const std::string& flag, std::string_view name,
                 const std::vector<std::string>& texts) {
    if (texts.empty()) return;
    const Key& key = *find_key(name);
    folder_ = std::filesystem::current_path();
    begin(key, flag);
    for (const std::string& text : texts) store(key, text, flag);
  }

  Config finish() {
    // The usual port could serve only one of a host's clusters.
    if (config_.routed && !places_.contains("admin")) config_.admin.reset();
    if (only_.empty()) cross_check(config_, places_, file_);
    return config_;
  }

 private:
  void read_section(const std::string& section, const YAML::Node& node) {
    if (node.IsNull()) return;
    if (!node.IsMap()) {
      refuse(node, fmt::format("{} must be lines of `key: value`, with a space after each colon",
                               section.empty() ? "the file" : "what is under " + section));
    }
    for (const auto& entry : node) {
      const std::string typed = entry.first.Scalar();
      const std::string name = section.empty() ? typed : fmt::format("{}.{}", section, typed);
      if (!only_.empty() && std::ranges::count(only_, name) == 0) continue;
      const Key* key = typed.find('.') == std::string::npos ? find_key(name) : nullptr;
      if (key != nullptr) {
        read_key(*key, entry.first, entry.second);
      } else if (name == "rules") {
        config_.rules = read_rules(entry.second, file_, folder_);
      } else if (is_section(name)) {
        read_section(name, entry.second);
      } else if (!name.starts_with("x-")) {  // a home for anchors, as in Compose files
        refuse(entry.first, unknown_key(name, typed));
      }
    }
  }

  void read_key(const Key& key, const YAML::Node& name, const YAML::Node& value) {
    const std::string place = fmt::format("{}: {}", line_of(name), key.name);
    begin(key, place);
    if (key.clear != nullptr && value.IsNull()) return;
    if (key.clear == nullptr || !value.IsSequence()) return read_item(key, value, place);
    for (const YAML::Node& item : value) {
      // An empty item has the position of whatever follows it.
      read_item(key, item, item.IsNull() ? place : fmt::format("{}: {}", line_of(item), key.name));
    }
  }

  void read_item(const Key& key, const YAML::Node& item, const std::string& place) {
    if (item.IsMap() || item.IsSequence()) {
      throw Error(
          fmt::format("{}: expected one value here, not a {}; put an address such as "
                      "\"[::1]:6443\" in quotes, with no space after its colon",
                      place, item.IsMap() ? "mapping" : "list"));
    }
    store(key, item.IsNull() ? "" : item.Scalar(), place);
  }

  void begin(const Key& key, const std::string& place) {
    places_[key.name] = place;
    items_ = 0;
    if (key.clear != nullptr) key.clear(config_);
  }

  void store(const Key& key, std::string_view text, const std::string& place) {
    try {
      text = files::trim(text);
      if (text.empty()) throw Error("a value is missing; give one, or remove this for the default");
      if (key.name == "backends" || key.name == "peers") refuse_foreign_line(text);
      // A list may also be one string, as `cp1,cp2`.
      for (const std::string& item : key.clear != nullptr ? files::split_list(text, ", \t\n")
                                                          : std::vector{std::string(text)}) {
        if (++items_ > kMaxListItems) throw Error(fmt::format("over {} items", kMaxListItems));
        key.read(config_, {item, folder_});
      }
    } catch (const Error& cause) {
      throw Error(fmt::format("{}: {}", place, cause.what()));
    }
  }

  std::string line_of(const YAML::Node& node) const {
    return fmt::format("{}:{}", file_, node.Mark().line + 1);
  }

  [[noreturn]] void refuse(const YAML::Node& node, const std::string& cause) const {
    throw Error(fmt::format("{}: {}", line_of(node), cause));
  }

  std::span<const std::string_view> only_;
  Config config_;
  Places places_;
  std::string file_;
  std::filesystem::path folder_;
  size_t items_ = 0;  // of the key being read
};

std::vector<std::string> as_list(const std::optional<std::string>& flag) {
  return flag ? std::vector{*flag} : std::vector<std::string>{};
}

}  // namespace

Config parse(std::string_view text, const Flags& flags) {
  Loader loader;
  if (flags.config) loader.read_file(text, *flags.config);
  loader.read_flag("--backend", "backends", flags.backends);
  loader.read_flag("--listen", "listen", flags.listen);
  loader.read_flag("--pki", "pki", as_list(flags.pki));
  loader.read_flag("--admin", "admin", as_list(flags.admin));
  loader.read_flag("--mode", "mode", as_list(flags.mode));
  loader.read_flag("--workers", "workers", as_list(flags.workers));
  loader.read_flag("--state-dir", "state_dir", as_list(flags.state_dir));
  return loader.finish();
}

Config load_for_router(const std::filesystem::path& file) {
  constexpr std::array<std::string_view, 7> kRead{
      "endpoint", "state_dir", "routed", "listen", "metrics", "pods", "pods.advertise"};
  Loader loader(kRead);
  loader.read_file(files::read_bytes(file), file);
  return loader.finish();
}

Config load(const Flags& flags) {
  return parse(flags.config ? files::read_bytes(*flags.config) : "", flags);
}

}  // namespace kubefront::config
