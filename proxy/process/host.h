#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>

namespace kubefront::process {

bool is_under_systemd();

// Sends sd_notify(3) lines such as "READY=1". Does nothing outside systemd.
void notify_systemd(std::string_view state);

// Raises the soft limit on descriptors to the hard one, and returns it.
size_t raise_descriptor_limit();

// By affinity mask and cgroup quota; at least one.
size_t usable_cpus();

// The tightest CPU quota, rounded up, on this process's cgroup or one above it. `root` is "/".
std::optional<size_t> cgroup_cpu_quota(const std::filesystem::path& root);

}  // namespace kubefront::process
