#pragma once

#include <string>

#include "proxy/client/http.h"

namespace kubefront::client {

// One printable line on why a request to an apiserver did not succeed, such as
// "connection refused" or "HTTP 403: configmaps is forbidden".
std::string describe_failure(const Reply& reply);

// `text` cut to a readable length, with a space for each control character.
std::string one_line(std::string_view text);

}  // namespace kubefront::client
