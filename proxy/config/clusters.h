#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

// A host with several clusters has a folder of configuration files, NAME.yaml for each.
namespace kubefront::config {

inline constexpr const char* kClustersFolder = "/etc/kubefront/clusters";
inline constexpr const char* kRouterUser = "kubefront_router";  // which no cluster's user can be
inline constexpr const char* kRouterUnit = "kubefront-router.service";

// That, unless $KUBEFRONT_CLUSTERS names another.
std::filesystem::path clusters_folder();

// By name. A folder that does not exist has none. Throws Error.
std::map<std::string, std::filesystem::path> cluster_files(const std::filesystem::path& folder);
// Empty for a file that is not in clusters_folder().
std::string cluster_of(const std::filesystem::path& file);

// It must fit into the name of a user and of a unit. Throws Error.
std::string parse_cluster_name(const std::string& text);

// With no cluster, these give those of the host's single instance.
std::string user_of(std::string_view cluster);
std::string unit_of(std::string_view cluster);

}  // namespace kubefront::config
