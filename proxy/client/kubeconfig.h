#pragma once

#include <filesystem>
#include <string>

#include "proxy/client/http.h"

namespace kubefront::client {

// A command runs the program that a kubeconfig names, as kubectl does. The service never does.
enum class Plugins { kRefuse, kRun };

// The server and credentials of one context, by default the current one. Reads the files that it
// refers to as well, so calling again picks up rotated credentials. Throws Error.
Server load_kubeconfig(const std::filesystem::path& path, const std::string& context = {},
                       Plugins plugins = Plugins::kRefuse);

// A kubeconfig's credentials, for a service that asks the apiservers directly: the kubeconfig's own
// server may be this very proxy. The caller sets the address. The CA comes from the `pki` folder if
// the kubeconfig names none. Throws Error.
Server load_for_apiservers(const std::filesystem::path& kubeconfig,
                           const std::filesystem::path& pki, const std::string& server_name);

// The address in a kubeconfig's `server`, where the port defaults to 443. Throws Error.
files::HostPort parse_server_url(std::string_view url);

}  // namespace kubefront::client
