#pragma once

#include <cstddef>
#include <string_view>

namespace kubefront::process {

// Sends sd_notify(3) lines such as "READY=1". Does nothing outside systemd.
void notify_systemd(std::string_view state);

// Raises the soft limit on descriptors to the hard one, and returns it.
size_t raise_descriptor_limit();

// By affinity mask and cgroup quota; at least one.
size_t usable_cpus();

}  // namespace kubefront::process
