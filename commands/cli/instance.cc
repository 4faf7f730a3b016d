#include "commands/cli/instance.h"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "commands/doctor/service_user.h"
#include "proxy/admin/control_socket.h"
#include "proxy/admin/runtime_folder.h"
#include "proxy/admin/state_file.h"
#include "proxy/base/log_format.h"
#include "proxy/client/http.h"
#include "proxy/config/load.h"
#include "proxy/net/socket.h"
#include "proxy/net/unix_socket.h"

namespace kubefront::cli {
namespace {

namespace fs = std::filesystem;

using doctor::kPackagesConfig;

constexpr const char* kPackagesStateDir = "/var/lib/kubefront";
constexpr const char* kWhoMay = "Run this with sudo, or as kubefront's own user";

files::HostPort default_admin_address() {
  return config::Config().admin.value();
}

// Also takes the address of the status page, as copied from a browser.
files::HostPort parse_admin_address(std::string_view text) {
  constexpr std::string_view kScheme = "http://";
  if (text.starts_with(kScheme)) text.remove_prefix(kScheme.size());
  return files::parse_host_port(text.substr(0, text.find_first_of("/#")),
                                default_admin_address().port);
}

Descriptor connect_in(const fs::path& folder) {
  const fs::path path = folder / admin::kSocketFile;
  int error = 0;
  if (Descriptor socket = net::connect_to(path, error)) return socket;
  const std::string problem = fmt::format("cannot connect to {}: {}", log::printable(path.string()),
                                          net::describe_error(error));
  if (error == EACCES) throw Instance::Forbidden(fmt::format("{}. {}", problem, kWhoMay));
  throw Error(fmt::format("{}. {}", problem,
                          error == ECONNREFUSED ? "kubefront is not running; start it"
                                                : "Is kubefront running with that `state_dir`? If "
                                                  "you have just set it, reload kubefront"));
}

std::vector<fs::path> live_runtime_folders(const fs::path& config_file) {
  std::vector<fs::path> folders = admin::runtime_folders(config_file);
  std::erase_if(folders, std::not_fn(admin::has_control_socket));
  return folders;
}

// Empty if `body` is no answer to /control.
std::string control_field(const std::string& body, const char* name) {
  const auto fields = nlohmann::json::parse(body, nullptr, false);
  return fields.contains(name) && fields[name].is_string() ? fields[name].get<std::string>() : "";
}

}  // namespace

std::vector<Option> Instance::options() {
  return {{"--config", "FILE", fmt::format("Its configuration (default {})", kPackagesConfig)},
          {"--state-dir", "DIR", "Its `state_dir`, in place of --config"},
          {"--admin", "ADDR", "Its admin listener, in place of --config"}};
}

Instance::Instance(const Arguments& arguments)
    : state_dir_(arguments.value("--state-dir")),
      admin_(arguments.parse("--admin", parse_admin_address)) {
  if (admin_ || !state_dir_.empty()) return;
  if (arguments.has("--cluster")) {
    *this = that_runs_with(arguments.value("--config"));
    cluster_ = arguments.value("--cluster");
    return;
  }
  arguments.has("--config") ? use_config(config::load({.config = arguments.value("--config")}))
                            : use_defaults();
}

Instance Instance::that_runs_with(const fs::path& config_file) {
  Instance instance;
  instance.config_file_ = absolute(config_file);
  // The link comes first, since an edit may have given the file another instance's `state_dir`.
  const std::vector<fs::path> links = live_runtime_folders(absolute(config_file));
  if (links.size() == 1 && admin::owner_of(links.front()) == geteuid()) return instance;
  try {
    const config::Config config = config::load({.config = config_file});
    if (links.empty() || admin::has_control_socket(config.state_dir)) instance.use_config(config);
  } catch (const Error&) {
    if (links.empty()) throw;
  }
  return instance;
}

void Instance::use_config(const config::Config& config) {
  state_dir_ = config.state_dir;
  config_file_ = config.file;
  admin_ = config.admin;
}

// The package's instance comes first, since any account could have taken the usual admin port.
// Then comes whichever has that port, and last one that runs on flags alone.
void Instance::use_defaults() {
  try {
    use_config(config::load({.config = kPackagesConfig}));
    if (state_dir_.empty() ? !live_runtime_folders(kPackagesConfig).empty()
                           : admin::has_control_socket(state_dir_))
      return;
  } catch (const Error&) {
    // It is missing, not filled in yet, or being edited in the middle of an incident.
  }
  state_dir_ = admin::has_control_socket(kPackagesStateDir) ? kPackagesStateDir : "";
  config_file_.reset();
  admin_ = default_admin_address();
  if (!state_dir_.empty() || live_runtime_folders({}).empty()) return;
  if (!client::send({*admin_, client::Security::kPlain}, {.path = "/healthz"}).answered())
    config_file_ = fs::path();
}

Descriptor Instance::connect() const {
  if (!state_dir_.empty()) return connect_in(state_dir_);
  return config_file_ ? connect_in_runtime_folder() : connect_by_admin_listener();
}

// Anyone can make a folder of such a name. So it never picks one of several, and follows no link
// from one user's folder to another user's instance.
Descriptor Instance::connect_in_runtime_folder() const {
  const std::vector<fs::path> folders = live_runtime_folders(config_file_.value_or(""));
  if (folders.size() > 1) {
    std::vector<std::string> choices;
    choices.reserve(folders.size());
    for (const fs::path& folder : folders) {
      choices.push_back(fmt::format("{} (uid {})", log::printable(folder.string()),
                                    admin::owner_of(folder).value_or(-1)));
    }
    throw Error(fmt::format("several processes could be meant; give --state-dir one of {}",
                            fmt::join(choices, ", ")));
  }
  if (!folders.empty()) {
    Descriptor socket = connect_in(folders.front());
    if (admin::owner_of(folders.front()) == net::peer_of(socket.get()).uid) return socket;
  }
  throw Error(fmt::format(
      "no kubefront runs with {}. Start it or, if it was given --state-dir, give that here too",
      config_file_.value_or("").string()));
}

// The listener may be another host's, whose folder has the same name as a local instance's.
Descriptor Instance::connect_by_admin_listener() const {
  const std::string described = read_public("/control");
  const std::string folder = control_field(described, "folder");
  if (!folder.empty() && admin::has_control_socket(folder) &&
      control_field(client::send(connect_in(folder), {.path = "/control"}).body, "instance") ==
          control_field(described, "instance")) {
    return connect_in(folder);
  }
  throw Forbidden(fmt::format(
      "the kubefront at {} has no control socket here. Run this on its host, or in its container",
      admin_.value_or(files::HostPort()).to_string()));
}

std::string Instance::read_public(const std::string& path) const {
  const files::HostPort address = admin_.value_or(default_admin_address());
  client::Reply reply = client::send({address, client::Security::kPlain}, {.path = path});
  if (!reply.answered()) {
    throw Error(fmt::format(
        "no answer from {}: {}. Is kubefront running? If so, name its file with --config",
        address.to_string(), reply.problem));
  }
  if (reply.succeeded() && nlohmann::json::accept(reply.body)) return std::move(reply.body);
  throw Error(fmt::format(
      "{} does not answer as the admin listener of this version of kubefront; give --admin the "
      "address in the `admin` key, or use --config",
      address.to_string()));
}

}  // namespace kubefront::cli
