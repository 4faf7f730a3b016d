#include "proxy/kube/custom_resources.h"

#include <algorithm>

namespace kubefront::kube {
namespace {

// A client can watch a resource before we have first read of it.
constexpr Duration kLookBack = 10s;
// The other apiservers may learn of a change a little later than we do.
constexpr Duration kTimeToSpread = 500ms;

}  // namespace

void CustomResources::Table::set(const std::string& name, std::optional<std::string> revision,
                                 TimePoint now) {
  Object& object = objects[name];
  if (object.revision == revision) return;
  object.since = object.revision ? now + kTimeToSpread : std::max(object.since, now - kLookBack);
  object.revision = std::move(revision);
}

void CustomResources::Table::forget_deleted(TimePoint now) {
  std::erase_if(objects, [now](const auto& each) {
    return !each.second.revision && each.second.since < now - kLookBack;
  });
}

TimePoint CustomResources::Table::unchanged_since(const std::string& name) const {
  const auto found = objects.find(name);
  const bool is_served = is_current && found != objects.end() && found->second.revision &&
                         !found->second.revision->empty();
  return is_served ? found->second.since : TimePoint::max();
}

void CustomResources::note_listing(Kind kind, const Revisions& revisions, TimePoint now) {
  const std::lock_guard lock(mutex_);
  Table& known = table(kind);
  for (const auto& [name, object] : known.objects) {
    if (!revisions.contains(name)) known.set(name, std::nullopt, now);
  }
  for (const auto& [name, revision] : revisions) known.set(name, revision, now);
  known.forget_deleted(now);
  known.is_current = true;
}

void CustomResources::note_change(Kind kind, const std::string& name,
                                  std::optional<std::string> revision, TimePoint now) {
  const std::lock_guard lock(mutex_);
  table(kind).set(name, std::move(revision), now);
  table(kind).forget_deleted(now);
}

void CustomResources::note_lapse(Kind kind) {
  const std::lock_guard lock(mutex_);
  table(kind).is_current = false;
}

TimePoint CustomResources::unchanged_since(const CustomResource& resource) const {
  const std::lock_guard lock(mutex_);
  return std::max(api_services_.unchanged_since(resource.api_service),
                  definitions_.unchanged_since(resource.definition));
}

}  // namespace kubefront::kube
