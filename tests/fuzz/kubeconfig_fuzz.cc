#include <algorithm>

#include "files/error.h"
#include "files/yaml_file.h"
#include "proxy/client/kubeconfig.h"
#include "tests/fuzz/scratch_file.h"

using namespace kubefront;

namespace {

// A kubeconfig names further files, and the fuzzer must not wander over this machine's.
bool leaves_its_folder(const YAML::Node& node) {
  if (node.IsSequence()) return std::any_of(node.begin(), node.end(), leaves_its_folder);
  if (!node.IsMap()) return false;
  return std::any_of(node.begin(), node.end(), [](const auto& entry) {
    const std::string& key = entry.first.Scalar();
    const bool may_be_path = key != "server" && key != "proxy-url" && !key.ends_with("-data");
    return (may_be_path && entry.second.Scalar().find('/') != std::string::npos) ||
           leaves_its_folder(entry.second);
  });
}

}  // namespace

void fuzz(std::string_view input) {
  static const ScratchFile file;
  try {
    const std::vector<YAML::Node> documents = files::parse_yaml(input, "input");
    if (std::any_of(documents.begin(), documents.end(), leaves_its_folder)) return;
    const client::Server server = client::load_kubeconfig(file.write(input));
    require(!server.address.host.empty() && server.address.port != 0, "there is a server");
    for (const std::string& text : {server.credentials.token, server.path_prefix}) {
      require(text.find_first_of("\r\n ") == std::string::npos, "nothing breaks a request's head");
    }
    for (const auto& [name, value] : server.credentials.headers) {
      require((name + value).find_first_of("\r\n") == std::string::npos, "nor does a header");
    }
  } catch (const Error& error) {
    require(std::string_view(error.what()).find("input") != std::string_view::npos,
            "an error names the file");
  }
}
