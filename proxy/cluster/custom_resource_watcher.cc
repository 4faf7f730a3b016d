#include "proxy/cluster/custom_resource_watcher.h"

#include <algorithm>

#include "proxy/base/log.h"
#include "proxy/client/objects.h"
#include "proxy/client/own_login.h"
#include "proxy/client/reflector.h"

namespace kubefront::cluster {
namespace {

using Kind = CustomResourceWatcher::Kind;
using nlohmann::json;

// No other group may read these in every cluster, with nothing set up.
constexpr const char* kUser = "kubefront:sharing";
constexpr const char* kGroup = "system:masters";
// Long enough to list again on another apiserver, so that a failover disturbs no shared watch.
constexpr Duration kLongestGap = 10s;
constexpr Duration kLongestPause = 30s;
// An apiserver whose cache has stalled would hide changes for as long as we stayed with it.
constexpr Duration kLongestStay = 5min;

const char* path_of(Kind kind) {
  return kind == Kind::kApiService ? "/apis/apiregistration.k8s.io/v1/apiservices"
                                   : "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
}

std::string revision_of(Kind kind, const json& object) {
  std::string uid = client::text_of(object, "/metadata/uid");
  if (kind == Kind::kDefinition) return uid + client::member(object, "/metadata/generation").dump();
  return client::member(object, "/spec/service").is_null() ? uid : "";
}

std::string name_of(const json& object) {
  return client::text_of(object, "/metadata/name");
}

}  // namespace

void CustomResourceWatcher::update(const config::Config& config,
                                   const std::shared_ptr<const tls::Pki>& pki,
                                   const std::vector<files::HostPort>& apiservers, TimePoint now) {
  const bool is_wanted = known_.is_wanted() && config.share_watches && config.watch_resume;
  if (!is_wanted || pki != pki_ || std::ranges::count(apiservers, apiserver_) == 0 ||
      now - started_at_ > kLongestStay) {
    thread_ = {};
  }
  pki_ = pki;

  const Progress progress = progress_;
  if (progress == Progress::kWatching) watching_at_ = now;
  if (now - watching_at_.load() > kLongestGap && progress == Progress::kIdle)
    known_.note_lapse(kind_);
  if (progress != Progress::kIdle || !is_wanted || apiservers.empty() || now < may_start_at_)
    return;
  apiserver_ = apiservers[starts_++ % apiservers.size()];
  start(config, now);
}

void CustomResourceWatcher::start(const config::Config& config, TimePoint now) {
  if (problem_.empty() || watching_at_.load() - started_at_ > kLongestGap) {
    pause_ = {};
    has_warned_ = false;
  }
  // One failure is usual, as when an apiserver stops.
  if (pause_ >= 4s && !problem_.empty() && !std::exchange(has_warned_, true)) {
    log::warning("cannot follow what serves custom resources, so their watches are not shared",
                 {{"path", path_of(kind_)}, {"user", kUser}, {"cause", problem_}});
  }
  pause_ = std::clamp<Duration>(pause_ * 2, 500ms, kLongestPause);
  started_at_ = now;
  may_start_at_ = now + pause_;
  problem_.clear();
  try {
    client::Server server =
        client::as_instance(pki_, config.backend_server_name, config.identity_headers.user);
    server.address = apiserver_;
    server.credentials.headers = {{config.identity_headers.user, kUser},
                                  {config.identity_headers.group, kGroup}};
    progress_ = Progress::kListing;
    thread_ = std::jthread([this, server](const std::stop_token& stop) { run(server, stop); });
  } catch (const std::exception& error) {
    problem_ = error.what();
    progress_ = Progress::kIdle;
  }
}

void CustomResourceWatcher::run(client::Server server, const std::stop_token& stop) {
  kube::CustomResources::Revisions listing;
  const client::Reflector reflector{
      .server = std::move(server),
      .path = path_of(kind_),
      .reads_only_metadata = kind_ == Kind::kDefinition,
      .stop = stop,
      .on_item = [&](const json& object) { listing[name_of(object)] = revision_of(kind_, object); },
      .on_listed =
          [&] {
            known_.note_listing(kind_, std::exchange(listing, {}), Clock::now());
            watching_at_ = Clock::now();
            progress_ = Progress::kWatching;
          },
      .on_change =
          [this](const json& object, bool is_deleted) {
            known_.note_change(
                kind_, name_of(object),
                is_deleted ? std::nullopt : std::optional(revision_of(kind_, object)),
                Clock::now());
          }};
  try {
    reflector.run();
  } catch (const std::exception& error) {
    problem_ = error.what();
  }
  progress_ = Progress::kIdle;
}

}  // namespace kubefront::cluster
