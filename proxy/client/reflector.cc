#include "proxy/client/reflector.h"

#include <fmt/format.h>

#include "proxy/base/clock.h"
#include "proxy/client/describe.h"
#include "proxy/client/objects.h"
#include "proxy/kube/url.h"

namespace kubefront::client {
namespace {

using nlohmann::json;

// It bounds how long a connection that has died in silence can hide a change.
constexpr std::chrono::seconds kWatchLasts = 60s;
// An object's annotations alone may take 256 KiB.
constexpr int kPageSize = 100;
constexpr size_t kLargestPage = size_t{32} << 20;
constexpr size_t kLargestEvent = size_t{8} << 20;

std::string media_type(const Reflector& reflector, std::string_view metadata_kind) {
  return reflector.reads_only_metadata
             ? fmt::format("application/json;as={};g=meta.k8s.io;v=v1", metadata_kind)
             : "application/json";
}

// Returns the list's version.
std::string list(const Reflector& reflector) {
  for (std::string position;;) {
    const Reply reply =
        send(reflector.server,
             {.path = fmt::format("{}?limit={}&continue={}", reflector.path, kPageSize,
                                  kube::query_escape(position)),
              .headers = {{"Accept", media_type(reflector, "PartialObjectMetadataList")}},
              .max_reply_bytes = kLargestPage},
             reflector.stop);
    if (!reply.succeeded()) throw Error(describe_failure(reply));
    const json page = json::parse(reply.body, nullptr, false);
    std::string version = text_of(page, "/metadata/resourceVersion");
    if (version.empty()) throw Error("the reply is not a list");
    for (const json& item : member(page, "/items")) reflector.on_item(item);
    position = text_of(page, "/metadata/continue");
    if (position.empty()) return version;
  }
}

// Returns the problem, if it is no event that a watch can go on from.
std::string apply(const Reflector& reflector, std::string_view line, std::string& version) {
  const json event = json::parse(line, nullptr, false);
  const std::string type = text_of(event, "/type");
  const json& object = member(event, "/object");
  if (type == "ERROR") return "the watch has failed: " + text_of(object, "/message");
  version = text_of(object, "/metadata/resourceVersion");
  if (version.empty()) return "the reply is not a watch";
  if (type != "BOOKMARK") reflector.on_change(object, type == "DELETED");
  return "";
}

void watch(const Reflector& reflector, std::string& version) {
  std::string unread;
  std::string problem;
  const auto on_data = [&](std::string_view bytes) {
    while (problem.empty()) {
      const size_t end = bytes.find('\n');
      unread += bytes.substr(0, end);
      if (unread.size() > kLargestEvent) problem = "an event is too large";
      if (end == std::string_view::npos) break;
      problem = apply(reflector, std::exchange(unread, {}), version);
      bytes.remove_prefix(end + 1);
    }
    return problem.empty();
  };
  const TimePoint began_at = Clock::now();
  const Reply reply =
      send(reflector.server,
           {.path = fmt::format(
                "{}?watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                reflector.path, kWatchLasts.count(), kube::query_escape(version)),
            .headers = {{"Accept", media_type(reflector, "PartialObjectMetadata")}},
            .timeout = kWatchLasts + Request().timeout,
            .on_data = on_data},
           reflector.stop);
  if (!problem.empty()) throw Error(problem);
  if (!reply.succeeded()) throw Error(describe_failure(reply));
  if (Clock::now() - began_at < kWatchLasts / 2) throw Error("the watch has ended early");
}

}  // namespace

void Reflector::run() const {
  try {
    std::string version = list(*this);
    on_listed();
    while (!stop.stop_requested()) watch(*this, version);
  } catch (const Error&) {
    if (!stop.stop_requested()) throw;
  }
}

}  // namespace kubefront::client
