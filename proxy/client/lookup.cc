#include "proxy/client/lookup.h"

#include <netdb.h>

#include <algorithm>
#include <array>

#include "files/strings.h"
#include "files/values.h"
#include "tls/handles.h"

namespace kubefront::client {

Lookup look_up(const std::string& host) {
  if (std::string ip = files::canonical_ip(host); !ip.empty())
    return {.addresses = {std::move(ip)}};

  const addrinfo hints{.ai_flags = AI_ADDRCONFIG, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int error = getaddrinfo(host.c_str(), nullptr, &hints, &first);
  if (error != 0) return {.problem = files::lower_case(gai_strerror(error))};
  const tls::Handle<addrinfo, freeaddrinfo> list(first);

  std::vector<std::string> addresses;
  for (const addrinfo* entry = list.get(); entry != nullptr; entry = entry->ai_next) {
    std::array<char, NI_MAXHOST> ip{};
    const bool printed = getnameinfo(entry->ai_addr, entry->ai_addrlen, ip.data(), ip.size(),
                                     nullptr, 0, NI_NUMERICHOST) == 0;
    if (printed && std::ranges::count(addresses, ip.data()) == 0) addresses.emplace_back(ip.data());
  }
  return {.addresses = std::move(addresses)};
}

}  // namespace kubefront::client
