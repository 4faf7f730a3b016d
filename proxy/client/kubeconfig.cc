#include "proxy/client/kubeconfig.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "files/error.h"
#include "files/strings.h"
#include "files/text_file.h"
#include "files/yaml_file.h"
#include "proxy/client/exec_plugin.h"
#include "proxy/kube/url.h"
#include "tls/base64.h"
#include "tls/pem.h"

namespace kubefront::client {
namespace {

// Empty if the key is absent or null.
std::string text_at(const YAML::Node& map, const std::string& key) {
  const YAML::Node value = map[key];
  if (!value || value.IsNull()) return {};
  if (!value.IsScalar()) {
    throw Error(fmt::format("line {}: `{}` must be one value", value.Mark().line + 1, key));
  }
  return std::string(files::trim(value.Scalar()));
}

// Safe in a request line or a header.
bool is_one_word(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c > ' ' && c <= '~'; });
}

// Where the address ends and a gateway's prefix begins.
size_t start_of_path(std::string_view url) {
  const size_t scheme_end = url.find("://");
  return std::min(url.size(), url.find('/', scheme_end == url.npos ? 0 : scheme_end + 3));
}

// The body of an entry in `clusters`, `users` or `contexts`.
YAML::Node find_entry(const YAML::Node& root, const std::string& kind, const std::string& name) {
  std::vector<std::string> known;
  const YAML::Node entries = root[kind + "s"];
  for (size_t i = 0; entries && entries.IsSequence() && i < entries.size(); ++i) {
    const YAML::Node entry = entries[i];
    if (!entry.IsMap()) continue;
    const bool is_the_only_choice = name.empty() && entries.size() == 1;
    if (is_the_only_choice || text_at(entry, "name") == name) {
      return entry[kind] && entry[kind].IsMap() ? entry[kind] : YAML::Node(YAML::NodeType::Map);
    }
    known.push_back(files::quote(text_at(entry, "name")));
  }
  if (known.empty()) throw Error(fmt::format("it has no `{}s`; is it a kubeconfig?", kind));
  if (name.empty()) {
    throw Error(fmt::format("no {} is chosen; choose one of {}", kind, fmt::join(known, ", ")));
  }
  throw Error(
      fmt::format("it has no {} {}, only {}", kind, files::quote(name), fmt::join(known, ", ")));
}

// Empty if it is absent, or not a map.
YAML::Node map_at(const YAML::Node& map, const std::string& key) {
  const YAML::Node value = map[key];
  return value && value.IsMap() ? value : YAML::Node(YAML::NodeType::Map);
}

std::vector<YAML::Node> list_at(const YAML::Node& map, const std::string& key) {
  const YAML::Node list = map[key];
  if (!list || list.IsNull()) return {};
  if (!list.IsSequence()) {
    throw Error(fmt::format("line {}: `{}` must be a list", list.Mark().line + 1, key));
  }
  return {list.begin(), list.end()};
}

bool flag_at(const YAML::Node& map, const std::string& key) {
  const std::string text = text_at(map, key);
  return !text.empty() && files::parse_bool(text);
}

void add_impersonation(const YAML::Node& user, Credentials& credentials) {
  const auto add = [&](const std::string& header, const std::string& value) {
    if (std::ranges::any_of(value, [](unsigned char c) { return c < ' ' || c == 0x7f; })) {
      throw Error("a name to act as may hold no control character");
    }
    if (!value.empty()) credentials.headers.emplace("impersonate-" + header, value);
  };
  add("user", text_at(user, "as"));
  add("uid", text_at(user, "as-uid"));
  for (const YAML::Node& group : list_at(user, "as-groups")) add("group", group.Scalar());
  const YAML::Node extras = map_at(user, "as-user-extra");
  for (const auto& extra : extras) {
    const std::string& key = extra.first.Scalar();
    for (const YAML::Node& value : list_at(extras, key)) {
      add("extra-" + files::lower_case(kube::query_escape(key)), value.Scalar());
    }
  }
}

// The token that kubectl last saved. Only kubectl renews it.
std::string read_auth_provider(const YAML::Node& provider) {
  std::string token = text_at(map_at(provider, "config"), "id-token");
  if (text_at(provider, "name") != "oidc" || token.empty()) {
    throw Error("its `auth-provider` has no OIDC `id-token`; run kubectl once to fetch one");
  }
  return token;
}

// Unquoted numbers, booleans and null keep their types.
nlohmann::json yaml_to_json(const YAML::Node& node) {
  if (node.IsScalar()) {
    const auto typed = nlohmann::json::parse(node.Scalar(), nullptr, false);
    const bool is_typed = node.Tag() != "!" && (typed.is_number() || typed.is_boolean());
    return is_typed ? typed : nlohmann::json(node.Scalar());
  }
  nlohmann::json value;
  for (const auto& member : node) {
    if (node.IsMap()) value[member.first.Scalar()] = yaml_to_json(member.second);
    if (node.IsSequence()) value.push_back(yaml_to_json(member));
  }
  return value;
}

class Reader {
 public:
  Reader(std::filesystem::path folder, Plugins plugins)
      : folder_(std::move(folder)), plugins_(plugins) {}

  Server read_cluster(const YAML::Node& cluster) const {
    const std::string url = text_at(cluster, "server");
    if (url.empty()) throw Error("the cluster has no `server`");
    if (!is_one_word(url)) throw Error("`server` must be one word of ASCII");
    if (files::lower_case(url).starts_with("http://")) throw Error("`server` must be https://");

    Server server{.address = parse_server_url(url),
                  .name = text_at(cluster, "tls-server-name"),
                  .path_prefix = url.substr(start_of_path(url))};
    while (server.path_prefix.ends_with('/')) server.path_prefix.pop_back();
    if (const std::string proxy = text_at(cluster, "proxy-url"); !proxy.empty()) {
      server.proxy = parse_proxy_url(proxy);
    }
    if (const auto pem = read_pem(cluster, "certificate-authority")) {
      server.cas = std::make_shared<std::vector<tls::CertificatePtr>>(
          tls::parse_certificates(pem->text, pem->origin));
    } else if (flag_at(cluster, "insecure-skip-tls-verify")) {
      server.security = Security::kUnverifiedTls;
    }
    return server;
  }

  Credentials read_user(const YAML::Node& user, const YAML::Node& cluster) const {
    Credentials credentials{.certificate = read_pair(user), .token = read_token(user)};
    const std::string name = text_at(user, "username");
    const YAML::Node provider = map_at(user, "auth-provider");
    const YAML::Node exec = map_at(user, "exec");
    // As in kubectl, a plugin runs only if nothing else logs in.
    if (credentials.token.empty()) {
      if (!name.empty()) {
        credentials.headers.emplace("authorization",
                                    basic_authorization(name, text_at(user, "password")));
      } else if (provider.size() > 0) {
        credentials.token = read_auth_provider(provider);
      } else if (exec.size() > 0 && !credentials.certificate) {
        credentials = run_plugin(read_plugin(exec, cluster));
      }
    }
    if (!is_one_word(credentials.token)) throw Error("the token must be one word of ASCII");
    add_impersonation(user, credentials);
    return credentials;
  }

 private:
  struct Pem {
    std::string text;
    std::string origin;
  };

  // From KEY-data, or else from the file that KEY names.
  std::optional<Pem> read_pem(const YAML::Node& entry, const std::string& key) const {
    const std::string data_key = key + "-data";
    if (const std::string data = text_at(entry, data_key); !data.empty()) {
      if (data == "DATA+OMITTED" || data == "REDACTED") {
        throw Error(fmt::format("`{}` is left out; use `kubectl config view --raw`", data_key));
      }
      std::string pem = tls::from_base64(data).value_or("");
      if (pem.empty()) throw Error(fmt::format("`{}` is not base64", data_key));
      return Pem{std::move(pem), data_key};
    }
    const std::string file = text_at(entry, key);
    if (file.empty()) return std::nullopt;
    return Pem{files::read_text(folder_ / file), (folder_ / file).string()};
  }

  std::shared_ptr<const tls::KeyPair> read_pair(const YAML::Node& user) const {
    const auto certificate = read_pem(user, "client-certificate");
    const auto key = read_pem(user, "client-key");
    if (!certificate && !key) return nullptr;
    if (!certificate || !key) throw Error("`client-certificate` and `client-key` go together");
    return std::make_shared<tls::KeyPair>(
        tls::parse_key_pair(certificate->text, certificate->origin, key->text, key->origin));
  }

  std::string read_token(const YAML::Node& user) const {
    const std::string file = text_at(user, "tokenFile");
    std::string token = file.empty() ? text_at(user, "token")
                                     : std::string(files::trim(files::read_text(folder_ / file)));
    if (token == "REDACTED") throw Error("`token` is left out; use `kubectl config view --raw`");
    return token;
  }

  ExecPlugin read_plugin(const YAML::Node& exec, const YAML::Node& cluster) const {
    if (plugins_ == Plugins::kRefuse) {
      throw Error(
          "the service does not support `exec`; use a kubeconfig with a client certificate or a "
          "token");
    }
    std::string command = text_at(exec, "command");
    if (command.empty()) throw Error("`exec` has no `command`");
    if (command.find('/') != std::string::npos) command = folder_ / command;
    ExecPlugin plugin{.api_version = text_at(exec, "apiVersion"),
                      .arguments = {command},
                      .interactive_mode = text_at(exec, "interactiveMode"),
                      .install_hint = text_at(exec, "installHint")};
    for (const YAML::Node& each : list_at(exec, "args")) plugin.arguments.push_back(each.Scalar());
    for (const YAML::Node& each : list_at(exec, "env")) {
      if (!each.IsMap()) throw Error("each entry of `env` needs a `name` and a `value`");
      plugin.variables.push_back(text_at(each, "name") + "=" + text_at(each, "value"));
    }
    if (flag_at(exec, "provideClusterInfo")) plugin.cluster_json = describe_cluster(cluster);
    return plugin;
  }

  std::string describe_cluster(const YAML::Node& cluster) const {
    nlohmann::json info;
    for (const char* key : {"server", "tls-server-name", "proxy-url"}) {
      if (const std::string text = text_at(cluster, key); !text.empty()) info[key] = text;
    }
    if (flag_at(cluster, "insecure-skip-tls-verify")) info["insecure-skip-tls-verify"] = true;
    if (const auto pem = read_pem(cluster, "certificate-authority")) {
      info["certificate-authority-data"] = tls::to_base64(pem->text);
    }
    for (const YAML::Node& each : list_at(cluster, "extensions")) {
      if (each.IsMap() && text_at(each, "name") == "client.authentication.k8s.io/exec") {
        info["config"] = yaml_to_json(map_at(each, "extension"));
      }
    }
    return info.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  std::filesystem::path folder_;  // that relative paths start from
  Plugins plugins_;
};

}  // namespace

files::HostPort parse_server_url(std::string_view url) {
  return files::parse_host_port(url.substr(0, start_of_path(url)), 443);
}

Server load_kubeconfig(const std::filesystem::path& path, const std::string& context,
                       Plugins plugins) {
  const std::vector<YAML::Node> documents = files::load_yaml(path);
  try {
    if (documents.size() != 1 || !documents.front().IsMap()) {
      throw Error("a kubeconfig is one YAML document with clusters, users and contexts");
    }
    const YAML::Node& root = documents.front();
    const YAML::Node chosen =
        find_entry(root, "context", context.empty() ? text_at(root, "current-context") : context);
    const Reader reader(path.parent_path(), plugins);
    const YAML::Node cluster = find_entry(root, "cluster", text_at(chosen, "cluster"));
    Server server = reader.read_cluster(cluster);
    if (const std::string user = text_at(chosen, "user"); !user.empty()) {
      server.credentials = reader.read_user(find_entry(root, "user", user), cluster);
    }
    return server;
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

Server load_for_apiservers(const std::filesystem::path& kubeconfig,
                           const std::filesystem::path& pki, const std::string& server_name) {
  Server server = load_kubeconfig(kubeconfig);
  // Whatever the kubeconfig allows, only a proven apiserver is believed.
  server.security = Security::kVerifiedTls;
  server.name = server_name;
  server.path_prefix.clear();
  server.proxy.reset();
  if (server.cas) return server;
  if (pki.empty()) {
    throw Error(fmt::format("{} names no certificate-authority: add one, or set `pki`",
                            kubeconfig.string()));
  }
  server.cas = std::make_shared<std::vector<tls::CertificatePtr>>(
      tls::load_pki(pki, tls::PkiNeed::kCaOnly).cluster_cas);
  return server;
}

}  // namespace kubefront::client
