#include "proxy/client/kubeconfig.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <optional>

#include "files/error.h"
#include "files/strings.h"
#include "files/text_file.h"
#include "files/yaml_file.h"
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

// Empty if `text` is not base64.
std::string decode_base64(std::string text) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
  if (!is_one_word(text)) return {};  // yaml-cpp would read outside its table
  const std::vector<unsigned char> bytes = YAML::DecodeBase64(text);
  return {bytes.begin(), bytes.end()};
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

// Ignoring one of these would act as someone else, or take another route.
void refuse(const YAML::Node& entry, std::initializer_list<const char*> keys, const char* fix) {
  for (const char* key : keys) {
    const YAML::Node value = entry[key];
    const bool is_set =
        value && (value.size() > 0 || (value.IsScalar() && !value.Scalar().empty()));
    if (is_set) throw Error(fmt::format("kubefront does not support `{}`; {}", key, fix));
  }
}

class Reader {
 public:
  explicit Reader(std::filesystem::path folder) : folder_(std::move(folder)) {}

  Server read_cluster(const YAML::Node& cluster) const {
    refuse(cluster, {"proxy-url"}, "run it on a host that reaches the apiservers directly");
    const std::string url = text_at(cluster, "server");
    if (url.empty()) throw Error("the cluster has no `server`");
    if (!is_one_word(url)) throw Error("`server` must be one word of ASCII");
    if (files::lower_case(url).starts_with("http://")) throw Error("`server` must be https://");

    Server server{.address = parse_server_url(url),
                  .name = text_at(cluster, "tls-server-name"),
                  .path_prefix = url.substr(start_of_path(url))};
    while (server.path_prefix.ends_with('/')) server.path_prefix.pop_back();
    const std::string insecure = text_at(cluster, "insecure-skip-tls-verify");
    if (const auto pem = read_pem(cluster, "certificate-authority")) {
      server.cas = std::make_shared<std::vector<tls::CertificatePtr>>(
          tls::parse_certificates(pem->text, pem->origin));
    } else if (!insecure.empty() && files::parse_bool(insecure)) {
      server.security = Security::kUnverifiedTls;
    }
    return server;
  }

  Credentials read_user(const YAML::Node& user) const {
    refuse(user, {"exec", "auth-provider", "username", "as"},
           "use a kubeconfig with a client certificate or a token, such as "
           "/etc/kubernetes/admin.conf");
    return {.certificate = read_pair(user), .token = read_token(user)};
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
      std::string pem = decode_base64(data);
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
    if (!is_one_word(token)) throw Error("the token must be one word of ASCII");
    return token;
  }

  std::filesystem::path folder_;  // that relative paths start from
};

}  // namespace

files::HostPort parse_server_url(std::string_view url) {
  return files::parse_host_port(url.substr(0, start_of_path(url)), 443);
}

Server load_kubeconfig(const std::filesystem::path& path, const std::string& context) {
  const std::vector<YAML::Node> documents = files::load_yaml(path);
  try {
    if (documents.size() != 1 || !documents.front().IsMap()) {
      throw Error("a kubeconfig is one YAML document with clusters, users and contexts");
    }
    const YAML::Node& root = documents.front();
    const YAML::Node chosen =
        find_entry(root, "context", context.empty() ? text_at(root, "current-context") : context);
    const Reader reader(path.parent_path());
    Server server = reader.read_cluster(find_entry(root, "cluster", text_at(chosen, "cluster")));
    if (const std::string user = text_at(chosen, "user"); !user.empty()) {
      server.credentials = reader.read_user(find_entry(root, "user", user));
    }
    return server;
  } catch (const Error& error) {
    throw Error(fmt::format("{}: {}", path.string(), error.what()));
  }
}

}  // namespace kubefront::client
