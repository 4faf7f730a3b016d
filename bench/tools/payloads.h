#pragma once

#include <cstdint>
#include <string_view>

// The bodies that the backend sends and the fleet compares against. The views stay valid.
namespace kubefront::bench::payloads {

enum class Encoding : uint8_t { kJson, kProtobuf };

inline constexpr std::string_view kJsonType = "application/json";
inline constexpr std::string_view kProtobufType = "application/vnd.kubernetes.protobuf";

// The resourceVersion at which every backend starts. Each later one is an event for every watch.
inline constexpr uint64_t kFirstRevision = 48'000'000;

std::string_view small_object();  // 1,500 bytes of JSON
std::string_view large_list();    // 16 MiB of JSON
std::string_view lease();         // protobuf

// Framed as on the wire. A change is about 1 KB.
std::string_view change(Encoding encoding, uint64_t revision);
std::string_view bookmark(Encoding encoding, uint64_t revision);

}  // namespace kubefront::bench::payloads
