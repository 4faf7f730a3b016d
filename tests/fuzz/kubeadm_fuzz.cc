#include "certs/kubeadm_config.h"
#include "files/error.h"
#include "tests/fuzz/fuzz.h"

using namespace kubefront;

void fuzz(std::string_view input) {
  certs::KubeadmConfig config;
  try {
    config = certs::parse_kubeadm_config(input, "input");
  } catch (const Error& error) {
    return require(std::string_view(error.what()).starts_with("input"), "an error names the file");
  }
  for (const std::string& name : certs::apiserver_sans(config.names)) {
    require(!name.empty() && name.find_first_of(" ,\n") == std::string::npos, "a SAN is one word");
  }
  const certs::KubeadmConfig again =
      certs::parse_kubeadm_config(certs::kubeadm_fragment(config), "fragment");
  require(again.version == config.version && again.names.endpoints == config.names.endpoints,
          "the fragment that we write reads back");
}
