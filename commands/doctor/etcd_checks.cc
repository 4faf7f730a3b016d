#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <thread>

#include "commands/doctor/checks.h"

// A quiet watch can be resumed only from a recent version. Its version moves with etcd's progress
// notifications, and so does that of the apiserver's cache of a resource that nobody changes.
namespace kubefront::doctor {
namespace {

// Version 0 reads the cache as it is. Any other read would bring the cache up to date.
constexpr const char* kQuietList = "/api/v1/namespaces/kube-system/podtemplates?resourceVersion=0";
// Each apiserver renews one every 10 s.
constexpr const char* kApiserverLeases =
    "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
    "?resourceVersion=0&labelSelector=apiserver.kubernetes.io%2Fidentity";
// Two of kubeadm's intervals, since etcd may skip one notification.
constexpr Duration kTimeForProgress = 11s;

// Zero if it cannot be read.
uint64_t revision_of(const nlohmann::json& object) {
  const nlohmann::json::json_pointer where("/metadata/resourceVersion");
  if (!object.contains(where) || !object[where].is_string()) return 0;
  const std::string text = object[where];
  uint64_t revision = 0;
  std::from_chars(text.data(), text.data() + text.size(), revision);
  return revision;
}

nlohmann::json read_object(const client::Server& server, const char* path) {
  return nlohmann::json::parse(client::send(server, {.path = path}).body, nullptr, false);
}

}  // namespace

void check_etcd_progress(const client::Server& server, Findings& findings) {
  const nlohmann::json leases = read_object(server, kApiserverLeases);
  const Reporter reporter(findings, "etcd");
  const auto give_up = [&](const std::string& what) {
    reporter.not_checked("etcd_progress", "the kubeconfig cannot list " + what + " in kube-system",
                         "pass an administrator's kubeconfig");
  };
  if (!leases.contains("items")) return give_up("leases");
  uint64_t recent = 0;
  for (const nlohmann::json& lease : leases["items"]) recent = std::max(recent, revision_of(lease));

  const TimePoint deadline = Clock::now() + kTimeForProgress;
  while (Clock::now() < deadline) {
    const uint64_t cached = revision_of(read_object(server, kQuietList));
    if (cached == 0) return give_up("pod templates");
    if (cached >= recent) return;
    std::this_thread::sleep_for(500ms);
  }
  reporter.warn(
      "etcd_progress",
      "it rarely reports progress, so quiet watches get 410 when all apiservers restart in "
      "turn, unless they have WatchList (1.32, and 1.34 or later)",
      "give every etcd member --experimental-watch-progress-notify-interval=5s, or from etcd "
      "3.6 --watch-progress-notify-interval=5s");
}

}  // namespace kubefront::doctor
