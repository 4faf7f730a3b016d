#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "proxy/base/clock.h"

namespace kubefront::kube {

// The names of the two objects that say how a custom resource is served.
struct CustomResource {
  std::string api_service;  // v2.cilium.io
  std::string definition;   // ciliumnodes.cilium.io
};

// Which custom resources kube-apiserver serves itself, and since when it has done so in one way. An
// aggregated API may answer each caller differently, and a stream from before a CRD's change prunes
// objects by the old schema. Any thread may call it.
class CustomResources {
 public:
  enum class Kind : uint8_t { kApiService, kDefinition };
  // An object's revision changes whenever its watches would. It is empty for an APIService that
  // sends requests to another server.
  using Revisions = std::map<std::string, std::string>;

  // Nothing is read until a client watches what may be a custom resource.
  void want() { is_wanted_ = true; }
  bool is_wanted() const { return is_wanted_; }

  void note_listing(Kind kind, const Revisions& revisions, TimePoint now);
  // With no revision, the object has been deleted.
  void note_change(Kind kind, const std::string& name, std::optional<std::string> revision,
                   TimePoint now);
  // Changes may be missed from now until the next listing.
  void note_lapse(Kind kind);

  // Watches that began then or later are served alike. TimePoint::max() if none is sure to be.
  TimePoint unchanged_since(const CustomResource& resource) const;

 private:
  struct Object {
    std::optional<std::string> revision;  // none for a while after its deletion
    TimePoint since = kLongAgo;
  };
  struct Table {
    void set(const std::string& name, std::optional<std::string> revision, TimePoint now);
    void forget_deleted(TimePoint now);
    TimePoint unchanged_since(const std::string& name) const;

    std::map<std::string, Object> objects;
    bool is_current = false;
  };

  Table& table(Kind kind) { return kind == Kind::kApiService ? api_services_ : definitions_; }

  std::atomic<bool> is_wanted_ = false;
  mutable std::mutex mutex_;
  Table api_services_;
  Table definitions_;
};

}  // namespace kubefront::kube
