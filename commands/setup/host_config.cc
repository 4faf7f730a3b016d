#include "commands/setup/host_config.h"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdio>
#include <regex>

#include <sys/stat.h>
#include "certs/instance_name.h"
#include "files/error.h"
#include "files/text_file.h"
#include "proxy/config/clusters.h"
#include "proxy/config/load.h"
#include "proxy/net/address.h"
#include "setup_templates.h"

namespace kubefront::setup {
namespace {

namespace fs = std::filesystem;

struct Setting {
  std::string key;
  std::string text;  // whole lines, with their comment
};

std::vector<Setting> settings_for(const Target& target, const JoinFile& file,
                                  const files::HostPort& listen) {
  const certs::RenewalRecord::Site& site = file.site;
  // These lead to the same place from inside an image and from outside.
  const auto written = [&target](const fs::path& path) -> std::string {
    return target.is_image() ? path.lexically_relative(target.config_file().parent_path()) : path;
  };
  const std::string state = written(target.state_dir());
  const bool is_routed = !target.cluster.empty();
  std::vector<Setting> settings;
  const auto add = [&settings](const char* key, const std::string& value, const char* comment) {
    settings.push_back({key, fmt::format("\n# {}\n{}:{}\n", comment, key, value)});
  };
  const auto quoted = [](const std::string& text) { return fmt::format(" \"{}\"", text); };
  const auto list = [](const std::vector<std::string>& items) {
    return fmt::format(" [\"{}\"]", fmt::join(items, "\", \""));
  };
  add("endpoint", quoted(site.endpoint), "Where clients reach the API.");
  add("listen", quoted(listen.to_string()), "Where they, and the other instances, reach this one.");
  if (is_routed) {
    add("routed", " true",
        "The router opens `listen` and `metrics`, for all of this host's clusters.");
    add("workers", " 2", "Enough for 5,000 nodes. The default is one for each of the host's CPUs.");
  }
  add("backends", list(file.backends), "The apiservers to start from.");
  add("discovery", fmt::format("\n  cache: {}/backends.json", state),
      "Follow the apiservers and the other instances that the cluster lists.");
  if (!site.peers.empty())
    add("peers", list(site.peers), "Instances to expect even while the API is down.");
  add("pki", " " + written(target.pki()), "The certificates, which kubefront renews by itself.");
  add("state_dir", " " + state, "Blocks, throttles and drains are saved here.");
  if (!site.metrics.empty() || is_routed)
    add("metrics", quoted(site.metrics.empty() ? "127.0.0.1:9444" : site.metrics),
        "Only /healthz, /readyz and /metrics.");
  if (!site.virtual_ip.empty() && !is_routed)
    add("timeouts", "\n  shutdown_delay: 3s",
        "At a stop, serve until keepalived has moved the address.");
  return settings;
}

bool has_key(const std::string& text, const std::string& key) {
  return ("\n" + text).find("\n" + key + ":") != std::string::npos;
}

// Such as the package's file, with a few keys changed and no backends yet.
std::string filled_in(const std::string& text, const std::vector<Setting>& settings) {
  // These lines are as the package has them, and so are no choice of the operator's.
  const std::regex unset(R"((^|\n)(backends: *(\[ *\])?|listen: 0\.0\.0\.0:6443) *(?=\n|$))");
  std::string result = std::regex_replace(text, unset, "$1");
  if (!result.ends_with('\n')) result += '\n';
  for (const Setting& each : settings) {
    if (!has_key(result, each.key)) result += each.text;
  }
  return result;
}

bool lacks_backends(const std::string& text, const fs::path& path) {
  try {
    config::parse(text, {.config = path});
    return false;
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("no backends are given") == std::string_view::npos)
      throw;
    return true;
  }
}

void note_differences(const config::Config& kept, const JoinFile& file, Changes& changes) {
  if (!kept.endpoint || kept.endpoint->to_string() != file.site.endpoint)
    changes.leave_edit(kept.file, fmt::format("set `endpoint: {}` in it", file.site.endpoint));
  for (const std::string& peer : file.site.peers) {
    if (std::ranges::count(kept.peers, peer, &files::HostPort::to_string) == 0)
      changes.leave_edit(kept.file, fmt::format("add {} to its `peers`", peer));
  }
}

struct Owner {
  uid_t uid;
  gid_t gid;
};

// NOLINTBEGIN(concurrency-mt-unsafe): the command has one thread
std::optional<Owner> service_owner(const Target& target) {
  const std::string user = config::user_of(target.cluster);
  if (!target.is_image()) {
    const passwd* account = getpwnam(user.c_str());
    if (account != nullptr) return Owner{account->pw_uid, account->pw_gid};
    // add_cluster_user() makes a cluster's.
    if (!target.runs_services || !target.cluster.empty()) return std::nullopt;
    throw Error(
        "there is no user kubefront; install the package, or run `systemd-sysusers` after "
        "unpacking the tarball");
  }
  const tls::Handle<FILE, fclose> accounts(fopen((target / "/etc/passwd").c_str(), "re"));
  while (const passwd* account = accounts ? fgetpwent(accounts.get()) : nullptr) {
    if (account->pw_name == user) return Owner{account->pw_uid, account->pw_gid};
  }
  return std::nullopt;
}
// NOLINTEND(concurrency-mt-unsafe)

// The service may have put a link there, so none is followed.
bool hand_to(const Owner& owner, const fs::path& path) {
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || status.st_uid == owner.uid) return false;
  if (lchown(path.c_str(), owner.uid, owner.gid) == 0) return true;
  throw Error(fmt::format("cannot give {} to the service's user; run this as root", path.string()));
}

// Nothing if the folder has none that is valid now.
std::optional<certs::CertificateSet> present_set(const fs::path& folder) {
  try {
    return certs::read_set(folder);
  } catch (const Error&) {
    return std::nullopt;
  }
}

fs::path config_file_of(const Target& target) {
  return target / target.config_file();
}

// Nothing if there is none that loads.
std::optional<config::Config> present_config(const Target& target) {
  try {
    return config::load({.config = config_file_of(target)});
  } catch (const Error&) {
    return std::nullopt;
  }
}

// An operator's file in an image names it as it is inside.
fs::path pki_folder_of(const Target& target, const config::Config& config) {
  return config.pki.native().starts_with(target.root.native()) ? config.pki : target / config.pki;
}

// Throws Error if it neither stays nor can be replaced.
bool present_set_stays(const fs::path& folder, const JoinFile& file, bool replaces_any) {
  certs::refuse_kubeadm_folder(folder);
  if (const auto present = replaces_any ? std::nullopt : present_set(folder)) {
    certs::refuse_other_cluster(folder, file.set.cluster_cas);
    const X509* own = present->front_proxy.chain.front().get();
    if (tls::organization_of(own) != certs::kJoinLabel ||
        tls::window_of(own).not_after >= file.not_after())
      return true;
  }
  if (tls::window_of(file.set.front_proxy.chain.front().get()).contains(tls::unix_now()))
    return false;
  throw Error(
      fmt::format("the join file is valid only for the day before {}; run `kubefront init --out "
                  "FILE` again, or correct this host's clock",
                  tls::format_time(file.not_after())));
}

}  // namespace

std::optional<files::HostPort> present_listener(const Target& target) {
  const std::optional<config::Config> config = present_config(target);
  if (!config || !config->endpoint) return std::nullopt;
  const files::HostPort& listen = config->listen.front();
  if (!target.cluster.empty()) return listen;
  const std::string endpoint = config->endpoint->to_string();
  const bool is_usual = listen == usual_listener({endpoint}) ||
                        (tls::is_present(target / "/etc/kubefront/keepalived.conf") &&
                         listen == usual_listener({endpoint, {}, config->endpoint->host}));
  return is_usual ? std::nullopt : std::optional(listen);
}

void refuse_unusable(const Target& target, const JoinFile& file, bool replaces_any) {
  const std::optional<config::Config> config = present_config(target);
  present_set_stays(
      config && !config->pki.empty() ? pki_folder_of(target, *config) : target / target.pki(), file,
      replaces_any);
  service_owner(target);
}

files::HostPort usual_listener(const certs::RenewalRecord::Site& site) {
  constexpr uint16_t kApiserversPort = 6443;
  constexpr uint16_t kPortBesideIt = 8443;
  const files::HostPort endpoint = files::parse_host_port(site.endpoint);
  if (endpoint.is_ip() && net::Address(endpoint).is_loopback()) return endpoint;
  const bool is_ipv6 = (site.virtual_ip + endpoint.host).find(':') != std::string::npos;
  const bool is_redirected = !site.virtual_ip.empty() && endpoint.port == kApiserversPort;
  return {is_ipv6 ? "::" : "0.0.0.0", is_redirected ? kPortBesideIt : endpoint.port};
}

config::Config write_config(const Target& target, const JoinFile& file,
                            const files::HostPort& listen, Changes& changes) {
  const fs::path path = config_file_of(target);
  const std::vector<Setting> settings = settings_for(target, file, listen);
  std::string text = fmt::format(
      "# After a change, run `kubefront reload{}`. docs/configuration.md describes every key.\n",
      target.cluster.empty() ? "" : " --cluster " + target.cluster);
  for (const Setting& each : settings) text += each.text;

  const std::string present = tls::is_present(path) ? files::read_bytes(path) : "";
  if (present == templates::kubefront_yaml) remove(path);
  const bool is_ours = write_unless_edited(path, text, changes);
  if (!is_ours && lacks_backends(present, path)) {
    const std::string whole = filled_in(files::read_text(path), settings);
    config::parse(whole, {.config = path});
    files::write_atomically(path, whole, 0644);
    changes.made.push_back("Added what was missing to " + path.string());
  }
  config::Config config = config::load({.config = path});
  if (!is_ours) note_differences(config, file, changes);
  if (config.mode != config::Mode::kTerminate)
    throw Error(
        fmt::format("{} has `mode: passthrough`, and `join` is for terminate mode; change that",
                    path.string()));
  return config;
}

void write_certificates(const Target& target, const JoinFile& file, const config::Config& config,
                        bool replaces_any, Changes& changes) {
  const fs::path folder = pki_folder_of(target, config);
  const bool stays = present_set_stays(folder, file, replaces_any);
  const std::optional<Owner> owner = service_owner(target);
  certs::FolderUpdate update(folder);
  bool was_given = owner && hand_to(*owner, folder);
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (owner && hand_to(*owner, entry.path())) was_given = true;
  }
  if (stays) {
    if (was_given)
      changes.made.push_back(
          fmt::format("Gave {} to the user {}", folder.string(), config::user_of(target.cluster)));
    return;
  }
  certs::write_set(update, file.set);
  changes.made.push_back("Wrote the certificates to " + folder.string());
  if (!owner && geteuid() == 0)
    changes.left.push_back(fmt::format("There is no user {} yet. Give {} to the service's user.",
                                       config::user_of(target.cluster), folder.string()));
}

}  // namespace kubefront::setup
