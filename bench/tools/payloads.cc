#include "bench/tools/payloads.h"

#include <fmt/format.h>

#include <map>
#include <string>

namespace kubefront::bench::payloads {
namespace {

constexpr size_t kSmallBytes = 1500;
constexpr size_t kListBytes = size_t{16} * 1024 * 1024;
constexpr size_t kEventBytes = 1000;
constexpr std::string_view kUid = "6f1c2a9e-52b7-4d0c-9a41-0e8d7c3b5f12";
constexpr std::string_view kManagedFields =
    R"({"f:data":{".":{},"f:app.conf":{}},"f:metadata":{"f:labels":{".":{},)"
    R"("f:app.kubernetes.io/name":{},"f:app.kubernetes.io/part-of":{}}}})";

// Exactly `size` bytes: whole copies of `line`, then spaces.
std::string repeat(std::string_view line, size_t size) {
  std::string text;
  while (text.size() + line.size() <= size) text += line;
  text.resize(size, ' ');
  return text;
}

std::string json_config_map(uint64_t revision, size_t size) {
  const std::string head = fmt::format(
      R"({{"kind":"ConfigMap","apiVersion":"v1","metadata":{{"name":"settings",)"
      R"("namespace":"default","uid":"{}","resourceVersion":"{}",)"
      R"("creationTimestamp":"2025-01-06T09:30:00Z","labels":{{"app.kubernetes.io/name":"shop",)"
      R"("app.kubernetes.io/part-of":"store"}},"managedFields":[{{"manager":"kubectl",)"
      R"("operation":"Update","apiVersion":"v1","time":"2025-01-06T09:30:00Z",)"
      R"("fieldsType":"FieldsV1","fieldsV1":{}}}]}},"data":{{"app.conf":")",
      kUid, revision, kManagedFields);
  const std::string tail = R"("}})";
  return head + repeat(R"(upstream \"cart\" { retries = 3 }\n)", size - head.size() - tail.size()) +
         tail;
}

// One length-delimited protobuf field.
std::string field(unsigned number, std::string_view value) {
  std::string bytes;
  for (size_t varint : {size_t{number << 3U | 2U}, value.size()}) {
    for (; varint >= 0x80; varint >>= 7U) bytes += static_cast<char>(varint | 0x80U);
    bytes += static_cast<char>(varint);
  }
  return bytes.append(value);
}

std::string entry(unsigned number, std::string_view key, std::string_view value) {
  return field(number, field(1, key) + field(2, value));
}

std::string envelope(std::string_view version, std::string_view kind, std::string_view object) {
  return std::string("k8s\0", 4) + entry(1, version, kind) + field(2, object) + field(3, "") +
         field(4, "");
}

std::string protobuf_metadata(uint64_t revision) {
  const std::string managed = field(1, "kubectl") + field(2, "Update") + field(3, "v1") +
                              field(6, "FieldsV1") + field(7, field(1, kManagedFields));
  return field(1, field(1, "settings") + field(2, "") + field(3, "default") + field(4, "") +
                      field(5, kUid) + field(6, std::to_string(revision)) +
                      entry(11, "app.kubernetes.io/name", "shop") +
                      entry(11, "app.kubernetes.io/part-of", "store") + field(17, managed));
}

std::string protobuf_event(std::string_view type, std::string_view config_map) {
  const std::string event =
      field(1, type) + field(2, field(1, envelope("v1", "ConfigMap", config_map)));
  std::string frame;
  for (const unsigned shift : {24U, 16U, 8U, 0U}) frame += static_cast<char>(event.size() >> shift);
  return frame + event;
}

std::string json_event(std::string_view type, std::string_view object) {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type, object);
}

std::string make_change(Encoding encoding, uint64_t revision) {
  constexpr size_t kJsonFraming = 30;
  constexpr size_t kProtobufFraming = 70;
  if (encoding == Encoding::kJson) {
    return json_event("MODIFIED", json_config_map(revision, kEventBytes - kJsonFraming));
  }
  const std::string metadata = protobuf_metadata(revision);
  const std::string text = repeat("upstream \"cart\" { retries = 3 }\n",
                                  kEventBytes - kProtobufFraming - metadata.size());
  return protobuf_event("MODIFIED", metadata + entry(2, "app.conf", text));
}

std::string make_bookmark(Encoding encoding, uint64_t revision) {
  if (encoding == Encoding::kProtobuf) {
    return protobuf_event("BOOKMARK", field(1, field(6, std::to_string(revision))));
  }
  return json_event(
      "BOOKMARK",
      fmt::format(
          R"({{"kind":"ConfigMap","apiVersion":"v1","metadata":{{"resourceVersion":"{}"}}}})",
          revision));
}

template <auto Make>
std::string_view remembered(Encoding encoding, uint64_t revision) {
  static std::map<std::pair<Encoding, uint64_t>, std::string> events;
  std::string& event = events[{encoding, revision}];
  if (event.empty()) event = Make(encoding, revision);
  return event;
}

}  // namespace

std::string_view small_object() {
  static const std::string body = json_config_map(kFirstRevision, kSmallBytes);
  return body;
}

std::string_view large_list() {
  static const std::string body = [] {
    const std::string head = R"({"kind":"ConfigMapList","apiVersion":"v1","items":[)";
    const std::string item(small_object());
    const std::string tail = item + "]}";
    return head + repeat(item + ",", kListBytes - head.size() - tail.size()) + tail;
  }();
  return body;
}

std::string_view lease() {
  static const std::string body =
      envelope("coordination.k8s.io/v1", "Lease",
               protobuf_metadata(kFirstRevision) + field(2, field(1, "node")));
  return body;
}

std::string_view change(Encoding encoding, uint64_t revision) {
  return remembered<make_change>(encoding, revision);
}

std::string_view bookmark(Encoding encoding, uint64_t revision) {
  return remembered<make_bookmark>(encoding, revision);
}

}  // namespace kubefront::bench::payloads
