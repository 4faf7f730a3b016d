#include "proxy/admit/list_key.h"

#include <boost/container_hash/hash.hpp>

#include "proxy/kube/url.h"

namespace kubefront::admit {
namespace {

// As a kubelet asks for each ConfigMap and Secret.
bool selects_one_name(std::string_view field_selector) {
  return field_selector.starts_with("metadata.name=");
}

template <class... Texts>
void mix(uint64_t& hash, Texts... texts) {
  (boost::hash_combine(hash, std::hash<std::string_view>()(texts)), ...);
}

}  // namespace

std::optional<ListKey> ListKey::of(const request::RequestInfo& request) {
  const kube::RequestClass& asked = request.kind;
  if ((asked.verb != kube::Verb::kList && !request.is_watch()) || !request.is_replayable())
    return std::nullopt;
  std::string_view query = request.head.target();
  kube::take_until(query, '?');
  const auto value_of = [query](std::string_view key) {
    return kube::query_value(query, key)
        .value_or(kube::Unescaped("", kube::Unescaped::Part::kQuery));
  };
  const kube::Unescaped version = value_of("resourceVersion");
  const bool names_version = version.text().find_first_not_of('0') != std::string_view::npos;

  if (request.is_watch() &&
      !kube::query_flag(query, "sendInitialEvents").value_or(!names_version)) {
    return std::nullopt;
  }
  const kube::Unescaped fields = value_of("fieldSelector");
  if (!asked.name_space.empty() && selects_one_name(fields.text())) return std::nullopt;

  ListKey key{.is_watch = request.is_watch()};
  key.resource = kube::hash_of_resource(asked);
  key.list = key.resource;
  // The version decides whether the cache or etcd answers, and whether `limit` is obeyed.
  mix(key.list, asked.name_space, fields.text(), value_of("labelSelector").text(),
      value_of("limit").text(), request.head.get(http::Name::kAccept),
      names_version ? "1" : version.text().substr(0, 1), to_string(asked.verb),
      value_of("continue").text().empty() ? "first" : "later");
  return key;
}

}  // namespace kubefront::admit
