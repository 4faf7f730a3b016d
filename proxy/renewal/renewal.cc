#include "proxy/renewal/renewal.h"

#include <fmt/format.h>
#include <unistd.h>

#include "certs/instance_name.h"
#include "files/text_file.h"
#include "proxy/base/log.h"
#include "proxy/client/own_login.h"
#include "proxy/discovery/own_address.h"
#include "proxy/net/socket.h"
#include "proxy/trust/trial.h"
#include "tls/signing.h"

namespace kubefront::renewal {
namespace {

using nlohmann::json;

constexpr const char* kMemoFile = "renewal.json";
constexpr int64_t kMinute = 60;
constexpr const char* kNoSigner =
    "the cluster has no signer; run `kubefront init` on a control-plane node, or set "
    "`renew_certificates: false` if something else renews them";
constexpr const char* kNoAnswer =
    "no signer has answered; on a control-plane node, run `kubefront certs sign`, and see "
    "`systemctl status kubefront-sign.timer`";

// Waiting will not mend it, so it is shown at once.
class Obstacle : public Error {
 public:
  using Error::Error;
};

const X509* front_proxy_of(const tls::Pki& set) {
  if (!set.front_proxy) throw Error("the pki folder is incomplete");
  return set.front_proxy->chain.front().get();
}

X509* serving_of(const tls::Pki& set) {
  if (!set.serving) throw Error("the pki folder is incomplete");
  return set.serving->chain.front().get();
}

std::string own_address(const config::Config& config, const files::HostPort& apiserver) {
  const auto is_reachable = [](const files::HostPort& each) {
    return !net::Address(each).is_loopback();
  };
  const auto reachable = std::ranges::find_if(config.listen, is_reachable);
  files::HostPort address = reachable != config.listen.end() ? *reachable : config.listen.front();
  if (address.host == "0.0.0.0" || address.host == "::")
    address.host = net::local_ip_towards(net::Address(apiserver));
  return address.to_string();
}

// Its peers look for it where the record says, and only a request can change that.
bool has_moved(const Context& context, const std::string& name,
               const certs::RenewalRecord& record) {
  const auto own = std::ranges::find(record.instances, name, &certs::RenewalRecord::Instance::name);
  return own != record.instances.end() && !context.apiservers.empty() &&
         !discovery::is_own_address(context.config.listen, files::parse_host_port(own->address)) &&
         own_address(context.config, context.apiservers.front()) != own->address;
}

}  // namespace

int64_t due_time_of(const X509* certificate) {
  constexpr int64_t kLongestSpread = int64_t{7} * 86400;
  const tls::Window window = tls::window_of(certificate);
  const int64_t spread = std::clamp<int64_t>(window.lifetime() / 12, 1, kLongestSpread);
  const int64_t chance =
      std::stoll(certs::key_digest(X509_get0_pubkey(certificate)).substr(0, 12), nullptr, 16);
  return window.issued() + window.lifetime() / 3 + chance % spread;
}

Duration Renewal::step(const Context& context, const std::stop_token& stop) {
  const config::Config& config = context.config;
  const std::string before = standing_.problem;
  try {
    const tls::Pki set = tls::load_pki(config.pki, tls::PkiNeed::kEverything);
    if (std::exchange(folder_, config.pki) != config.pki) recall(config.pki, set);
    judge(context, set);
    advance(context, set, stop);
  } catch (const Obstacle& obstacle) {
    standing_.problem = obstacle.what();
    is_stuck_ = true;
  } catch (const std::exception& error) {
    standing_.problem = fmt::format("{}; kubefront keeps trying", error.what());
  }
  if (wanted_since_ != 0 && standing_.problem != before && !standing_.problem.empty() &&
      !stop.stop_requested())
    log::info("the certificates are not renewed yet", {{"cause", standing_.problem}});
  is_stuck_ = is_stuck_ && wanted_since_ != 0;
  if (is_stuck_) standing_.overdue_at = wanted_since_;
  if (!config.renew_certificates) standing_.due_at = standing_.overdue_at = 0;

  const Duration usual = std::clamp<Duration>(std::chrono::seconds(lifetime_ / 20), 1s,
                                              std::max<Duration>(1s, 3 * config.resolve_interval));
  // A signer answers within a minute, if there is one.
  const bool is_eager =
      config.renew_certificates && wanted_since_ != 0 && !is_stuck_ &&
      tls::unix_now() - std::max(wanted_since_, pending_ ? pending_->time : 0) < 2 * kMinute;
  return is_eager ? 1s : usual;
}

void Renewal::advance(const Context& context, const tls::Pki& set, const std::stop_token& stop) {
  const client::Objects api = read_record(context, set, stop);
  judge(context, set);
  if (wanted_since_ == 0 || !context.config.renew_certificates) {
    pending_.reset();
    return standing_.problem.clear();
  }
  if (!record_) {
    standing_.problem = kNoSigner;
  } else if (pending_) {
    collect(context, api, stop);
  } else if (tls::unix_now() >= next_request_at_) {
    require_renewable(context, set);
    ask(context, set, api);
  }
}

void Renewal::recall(const std::filesystem::path& folder, const tls::Pki& set) {
  memo_ = {};
  record_.reset();
  try {
    const json saved = json::parse(files::read_text(folder / kMemoFile));
    take_record(saved.at("record").get<certs::Sealed>(), set);
    memo_.revision = saved.at("revision");
  } catch (const std::exception&) {
    // There is none yet, or it is of another cluster's set. One more renewal is all that it costs.
  }
}

void Renewal::remember(const std::filesystem::path& folder) const {
  files::write_atomically(
      folder / kMemoFile,
      json{{"record", memo_.record}, {"revision", memo_.revision}}.dump(1) + '\n', 0644);
}

// Returns the way to the apiserver that has answered.
client::Objects Renewal::read_record(const Context& context, const tls::Pki& set,
                                     const std::stop_token& stop) {
  const config::Config& config = context.config;
  client::Objects api{.server = client::as_instance(context.pki, config.backend_server_name,
                                                    config.identity_headers.user),
                      .timeout = config.timeouts.connect + config.health.timeout,
                      .stop = stop};
  std::string problem = "no apiserver is ready";
  for (const files::HostPort& address : context.apiservers) {
    api.server.address = address;
    std::optional<json> map;
    try {
      map = api.get(record_resource());
    } catch (const client::Refusal& refusal) {
      // A 403 means that there is no signer yet, since the first one grants the right to ask.
      problem = refusal.what();
      if (refusal.status != 403) continue;
    } catch (const Error& error) {
      problem = error.what();
      continue;
    }
    standing_.has_asked = true;
    const certs::Sealed sealed{client::text_of(map.value_or(json()), "/data/text"),
                               client::text_of(map.value_or(json()), "/data/signature")};
    if (!map || sealed.text == memo_.record.text) return api;
    take_record(sealed, set);
    if (access(config.pki.c_str(), W_OK) == 0) remember(config.pki);
    return api;
  }
  throw Error(problem);
}

void Renewal::take_record(const certs::Sealed& sealed, const tls::Pki& set) {
  certs::RenewalRecord record = certs::RenewalRecord::open(sealed, set.front_proxy_cas);
  // An old one could bring back a CA that has been dropped.
  if (record_ && record.serial < record_->serial) return;
  standing_.instances.clear();
  for (const certs::RenewalRecord::Instance& each : record.instances) {
    const files::HostPort address = files::parse_host_port(each.address);
    if (address.is_ip() && !record.is_replaced(each)) standing_.instances.push_back(address);
  }
  memo_.record = sealed;
  record_ = std::move(record);
}

void Renewal::judge(const Context& context, const tls::Pki& set) {
  const int64_t now = tls::unix_now();
  const X509* front_proxy = front_proxy_of(set);
  // What stood in the way of one set says nothing of the next, whoever has put that there.
  if (const std::string key = certs::key_digest(X509_get0_pubkey(front_proxy)); key != key_) {
    key_ = key;
    wanted_since_ = next_request_at_ = 0;
    is_stuck_ = false;
    pending_.reset();
    standing_.problem.clear();
  }
  standing_.name = certs::instance_name_of(front_proxy);
  standing_.due_at = std::min(due_time_of(front_proxy), due_time_of(serving_of(set)));
  lifetime_ = tls::window_of(front_proxy).lifetime();
  const bool is_borrowed =
      tls::organization_of(front_proxy) == certs::kJoinLabel && standing_.has_asked;
  const bool is_outdated =
      record_ && (standing_.name.empty() || memo_.revision < record_->revision ||
                  has_moved(context, standing_.name, *record_));
  if (now >= standing_.due_at) {
    wanted_since_ =
        wanted_since_ != 0 ? std::min(wanted_since_, standing_.due_at) : standing_.due_at;
  } else if (!is_borrowed && !is_outdated && !pending_) {
    wanted_since_ = 0;
  } else if (wanted_since_ == 0) {
    wanted_since_ = now;
  }
  // Time for a signer's timer, and for a short outage.
  const int64_t grace = std::min(10 * kMinute, lifetime_ / 6);
  standing_.overdue_at = (wanted_since_ != 0 ? wanted_since_ : standing_.due_at) + grace;
}

void Renewal::require_renewable(const Context& context, const tls::Pki& set) const {
  if (access(context.config.pki.c_str(), W_OK) != 0) {
    throw Obstacle(
        fmt::format("it may not write to {}; give that folder to its user, and restart the service",
                    context.config.pki.string()));
  }
  // A signer's names are the operator's latest word. A set made by hand may have more.
  if (!standing_.name.empty() || tls::organization_of(front_proxy_of(set)) == certs::kJoinLabel ||
      !record_)
    return;
  std::vector<std::string> lost = tls::sans_of(serving_of(set));
  std::erase_if(lost, [this](const std::string& san) {
    return std::ranges::count(record_->terms.sans, san) > 0;
  });
  if (lost.empty()) return;
  throw Obstacle(
      fmt::format("a new certificate would not name {0}; on a control-plane node, run `kubefront "
                  "init --san {0}`",
                  fmt::join(lost, ",")));
}

void Renewal::ask(const Context& context, const tls::Pki& set, const client::Objects& api) {
  if (!record_ || !set.front_proxy) return;
  const std::string& type = record_->terms.key_type;
  certs::RenewalRequest request{
      tls::unix_now(),
      net::host_name(),
      own_address(context.config, api.server.address),
      record_->revision,
      {certs::generate_key(type), certs::generate_key(type), tls::generate_ecdsa_key()}};
  // However a request ends, the next one is not made at once.
  next_request_at_ = request.time + std::clamp<int64_t>(lifetime_ / 20, 2, kMinute);
  // The set in use may still be the one before, which has another name or none.
  api.post(requests_resource(), request_object(request, *set.front_proxy));
  pending_ = std::move(request);
  if (!is_stuck_) standing_.problem = kNoAnswer;
}

void Renewal::collect(const Context& context, const client::Objects& api,
                      const std::stop_token& stop) {
  if (!pending_ || !record_) return;
  const json object = api.get(request_resource(name_for(*pending_))).value_or(json());
  const std::optional<std::string> refusal = refusal_in(object);
  const std::string answer = answer_in(object);
  const bool is_stale = tls::unix_now() - pending_->time > certs::RenewalRequest::kLifetime / 2;
  if (answer.empty() && !refusal && !object.is_null() && !is_stale) return;
  const certs::RenewalRequest request = std::move(*pending_);
  pending_.reset();
  if (refusal) throw Obstacle("its request was refused: " + *refusal);
  if (answer.empty()) return;

  // The signer has written the record before its answer.
  read_record(context, *context.pki, stop);
  const certs::CertificateSet set = certs::set_from_answer(answer, request.keys, record_->terms);
  const auto next = std::make_shared<tls::Pki>(tls::Pki{
      .cluster_cas = tls::share(set.cluster_cas), .front_proxy = tls::share(set.front_proxy)});
  // In the folder, a set that does not work would be the only one after a restart.
  const std::string objection = trust::objection_to_switching(
      trust::try_both(context.config, context.pki, next, context.apiservers, stop));
  if (!objection.empty()) throw Error("the new certificates were dropped, since " + objection);
  certs::FolderUpdate update(context.config.pki);
  certs::write_set(update, set);
  memo_.revision = request.revision;
  remember(context.config.pki);
  judge(context, tls::load_pki(context.config.pki, tls::PkiNeed::kEverything));
  log::info("renewed the certificates",
            {{"instance", standing_.name}, {"next", tls::format_time(standing_.due_at)}});
}

}  // namespace kubefront::renewal
