#pragma once

#include <string>

// The apiserver's --endpoint-reconciler-type, which decides whether it lists itself for the
// `kubernetes` Service. An empty value stands for no flag. The first two throw Error.
namespace kubefront::adopt {

inline constexpr const char* kReconcilerFlag = "endpoint-reconciler-type";
inline constexpr const char* kNoReconciler = "none";

// `text` is a ClusterConfiguration.
std::string reconciler_in(const std::string& text);
std::string with_reconciler(std::string text, const std::string& value);

// A shell command that changes the flag in kubeadm's static pod. It needs no API, and no kubefront.
std::string reconciler_command(const std::string& value);

}  // namespace kubefront::adopt
