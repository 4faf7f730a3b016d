#include "proxy/discovery/endpoint_slice.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "proxy/client/objects.h"

namespace kubefront::discovery {
namespace {

using nlohmann::json;

using client::member;

uint16_t secure_port(const json& slice) {
  const json& ports = member(slice, "/ports");
  for (const json& port : ports) {
    if (ports.size() > 1 && member(port, "/name") != "https") continue;
    const json& number = member(port, "/port");
    if (number.is_number_unsigned() && number <= UINT16_MAX) return number.get<uint16_t>();
  }
  return 0;
}

Slice read_list(const json& list) {
  std::set<std::pair<std::string, uint16_t>> ready;
  for (const json& slice : member(list, "/items")) {
    for (const auto& [ip, port] : ready_addresses(slice)) ready.emplace(ip, port);
  }
  Slice result{.version = list.at("metadata").at("resourceVersion")};
  for (const auto& [ip, port] : ready) result.addresses.push_back({ip, port});
  return result;
}

}  // namespace

std::vector<files::HostPort> ready_addresses(const json& slice) {
  std::vector<files::HostPort> addresses;
  const uint16_t port = secure_port(slice);
  for (const json& endpoint : member(slice, "/endpoints")) {
    if (port == 0 || member(endpoint, "/conditions/ready") == false) continue;
    // Further addresses of one endpoint are the same server.
    const std::string ip = files::canonical_ip(client::text_of(endpoint, "/addresses/0"));
    if (!ip.empty()) addresses.push_back({ip, port});
  }
  return addresses;
}

Slice parse_slice_list(std::string_view body) {
  try {
    const json list = json::parse(body);
    if (list.at("kind") == "EndpointSliceList") {
      Slice slice = read_list(list);
      // The version goes back into a URL.
      const auto plain = [](unsigned char c) { return std::isalnum(c) != 0; };
      if (!slice.version.empty() && std::ranges::all_of(slice.version, plain)) return slice;
    }
  } catch (const json::exception&) {
    // Reported below, like any other reply of the wrong shape.
  }
  throw Error("the reply is not a list of EndpointSlices");
}

}  // namespace kubefront::discovery
