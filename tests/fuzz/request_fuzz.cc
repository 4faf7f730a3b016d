// Input: "METHOD TARGET ACCEPT".
#include "proxy/kube/request_class.h"
#include "proxy/kube/url.h"
#include "proxy/kube/watch_cursor.h"
#include "tests/fuzz/fuzz.h"

using namespace kubefront::kube;

namespace {

std::string value_of(std::string_view target, std::string_view key) {
  take_until(target, '?');
  const std::optional<Unescaped> value = query_value(target, key);
  return value ? std::string(value->text()) : "(absent)";
}

void check_rewrite(std::string_view original, const WatchCursor& cursor, std::string_view target) {
  require(classify("GET", target).verb == Verb::kWatch, "a watch stays a watch");
  require(
      describe_resource(classify("GET", target)) == describe_resource(classify("GET", original)),
      "of the same resource");
  for (const char* key : {"labelSelector", "fieldSelector"}) {
    require(value_of(target, key) == value_of(original, key), "with the same selectors");
  }
  if (WatchCursor(target, "").client_wants_bookmarks() && !cursor.client_wants_bookmarks()) {
    require(cursor.follows_bookmarks() || value_of(target, "sendInitialEvents") == "(absent)",
            "hidden bookmarks never change a request that chose its opening events");
  }
}

}  // namespace

void fuzz(std::string_view input) {
  const std::string_view method = take_until(input, ' ');
  const std::string_view target = take_until(input, ' ');
  const RequestClass request = classify(method, target);
  require(!request.safe_read || method == "GET" || method == "HEAD", "only reads are repeated");
  require(!request.safe_read || !(request.proxied || request.cached_write), "a read runs nothing");
  require(describe_resource(request).size() <= target.size(), "a description is no longer");
  if (request.verb != Verb::kWatch) return;
  require(request.long_running, "a watch has no deadline");

  WatchCursor cursor(target, input);
  check_rewrite(target, cursor, cursor.target_for(target, cursor.timeout_seconds()));
  cursor.advance({.type = EventType::kBookmark, .version = "4&2", .ends_initial_events = true});
  if (!cursor.can_resume()) return;
  const std::string resumed = cursor.target_for(target, 7);
  check_rewrite(target, cursor, resumed);
  require(value_of(resumed, "resourceVersion") == "4&2", "it resumes at the last version");
  require(std::strtol(value_of(resumed, "timeoutSeconds").c_str(), nullptr, 10) == 7,
          "for the time that remains");
  require(value_of(resumed, "sendInitialEvents") == "(absent)" &&
              value_of(resumed, "resourceVersionMatch") == "(absent)",
          "without initial events");
}
