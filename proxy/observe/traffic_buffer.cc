#include "proxy/observe/traffic_buffer.h"

namespace kubefront::observe {

size_t TrafficBuffer::hash_of(const request::RequestInfo& request) {
  const kube::RequestClass& kind = request.kind;
  auto hash = static_cast<size_t>(kind.verb);
  for (const std::string_view part :
       {request.head.get(http::Name::kUserAgent), kind.resource.empty() ? kind.path : kind.resource,
        kind.group, kind.subresource}) {
    hash = hash * 31 + (part.empty() ? 0 : std::hash<std::string_view>()(part));
  }
  return hash;
}

Traffic& TrafficBuffer::of(const request::RequestInfo& request, size_t hash, TimePoint now) {
  constexpr size_t kMaxEntries = 1024;
  if (entries_.size() >= kMaxEntries) flush(now);
  const Key key{request.caller->principal().get(), hash};
  return entries_.try_emplace(key, request).first->second.traffic;
}

void TrafficBuffer::flush(TimePoint now) {
  for (const auto& [key, entry] : entries_) {
    // Most new tokens have their names by now, so their first requests count under those.
    tokens_.recall(*entry.source.principal);
    table_.add(entry.source, entry.traffic, now);
  }
  entries_.clear();
}

}  // namespace kubefront::observe
