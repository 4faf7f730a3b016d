#include "proxy/client/objects.h"

#include <fmt/format.h>

#include "proxy/client/describe.h"
#include "proxy/kube/url.h"

namespace kubefront::client {
namespace {

using nlohmann::json;

void add_query(std::string& path, std::string_view pair) {
  path.append(path.find('?') == std::string::npos ? "?" : "&").append(pair);
}

std::optional<json> call_for(const Objects& objects, std::string_view action,
                             const Resource& resource, Request request) {
  request.path = resource.path;
  request.timeout = objects.timeout;
  if (objects.write == Write::kDryRun && request.method != "GET") {
    add_query(request.path, "dryRun=All");
  }
  const Reply reply = send(objects.server, request, objects.stop);
  if (reply.answered() && reply.status == 404) return std::nullopt;
  json object = json::parse(reply.body, nullptr, false);
  if (reply.succeeded() && object.is_object()) return object;
  const std::string problem = fmt::format(
      "cannot {} {} at {}: {}", action, resource.title, objects.server.address.to_string(),
      reply.succeeded() ? "the reply is not an object; is that an apiserver?"
                        : describe_failure(reply));
  if (reply.status == 409) throw Conflict(problem);
  if (reply.status == 401 || reply.status == 403) throw Refusal(problem, reply.status);
  throw Error(problem);
}

Request patch_of(const char* type, const json& body) {
  return {.method = "PATCH",
          .headers = {{"Content-Type", type}},
          .body = body.dump(-1, ' ', false, json::error_handler_t::replace)};
}

}  // namespace

std::optional<json> Objects::get(const Resource& resource) const {
  return call_for(*this, "read", resource, {});
}

void Objects::list(const Resource& resource, const std::function<void(const json&)>& visit) const {
  std::string position;
  do {
    Resource next = resource;
    add_query(next.path, "limit=200&continue=" + kube::query_escape(position));
    const json page = get(next).value_or(json());
    for (const json& item : member(page, "/items")) visit(item);
    position = text_of(page, "/metadata/continue");
  } while (!position.empty());
}

std::optional<json> Objects::merge(const Resource& resource, const json& patch) const {
  return call_for(*this, "update", resource, patch_of("application/merge-patch+json", patch));
}

void Objects::create(const Resource& resource, const json& object) const {
  Resource managed = resource;
  add_query(managed.path, "fieldManager=kubefront");
  if (call_for(*this, "create", managed, patch_of("application/apply-patch+yaml", object))) return;
  throw Error(fmt::format("cannot create {}: its namespace does not exist", resource.title));
}

void Objects::post(const Resource& collection, const json& object) const {
  Request request = patch_of("application/json", object);
  request.method = "POST";
  if (call_for(*this, "create", collection, request)) return;
  throw Error(fmt::format("cannot create {}: its namespace does not exist", collection.title));
}

void Objects::remove(const Resource& resource) const {
  call_for(*this, "delete", resource, {.method = "DELETE"});
}

const json& member(const json& object, std::string_view pointer) {
  static const json absent;
  const json::json_pointer path{std::string(pointer)};
  return object.contains(path) ? object[path] : absent;
}

std::string text_of(const json& object, std::string_view pointer) {
  const json& value = member(object, pointer);
  return value.is_string() ? value.get<std::string>() : "";
}

}  // namespace kubefront::client
