#include "commands/signer/signer.h"

#include <fmt/format.h>

#include "certs/instance_name.h"
#include "certs/sans.h"
#include "commands/signer/signer_api.h"
#include "proxy/kube/url.h"
#include "proxy/renewal/api_objects.h"
#include "tls/base64.h"
#include "tls/chain.h"
#include "tls/digest.h"
#include "tls/pem.h"

namespace kubefront::signer {
namespace {

using certs::RenewalRecord;
using client::text_of;
using nlohmann::json;

// The fault is the request's, and not ours or the apiserver's.
class Unfit : public Error {
 public:
  using Error::Error;
};

// By the clock, so that a signer that was set up afresh still goes past the old record.
int64_t after(int64_t number) {
  return std::max(number + 1, tls::unix_now());
}

bool is_approved(const json& object) {
  return std::ranges::any_of(client::member(object, "/status/conditions"),
                             [](const json& each) { return text_of(each, "/type") == "Approved"; });
}

certs::RenewalRequest open_request(const json& object) {
  try {
    certs::RenewalRequest request = certs::RenewalRequest::open(renewal::request_in(object));
    if (renewal::name_for(request) == text_of(object, "/metadata/name")) return request;
  } catch (const std::exception&) {
    throw Unfit("it does not prove that it comes from a kubefront");
  }
  throw Unfit("it is a copy of another request");
}

}  // namespace

certs::Order Signer::order() const {
  const RenewalRecord::Terms& terms = state_.record.terms;
  return {terms.sans, terms.front_proxy_name, terms.key_type, std::chrono::seconds(terms.lifetime)};
}

void Signer::connect(std::string front_proxy_name) {
  if (front_proxy_name.empty()) front_proxy_name = state_.record.terms.front_proxy_name;
  if (front_proxy_name.empty()) front_proxy_name = cas_.front_proxy_name;
  api_ = signer::connect(cas_, front_proxy_name, state_.apiservers);
  read_record();
}

void Signer::read_record() {
  const json map = api_->get(renewal::record_resource()).value_or(json());
  record_version_ = text_of(map, "/metadata/resourceVersion");
  RenewalRecord theirs;
  try {
    theirs = RenewalRecord::open({text_of(map, "/data/text"), text_of(map, "/data/signature")},
                                 cas_.front_proxy.read_bundle());
  } catch (const std::exception&) {
    // It is missing or forged, and ours replaces it.
  }
  RenewalRecord& ours = state_.record;
  if (theirs.serial < state_.published_serial || theirs.serial == 0) {
    state_.has_own_changes = true;
    return;
  }
  if (theirs.serial == state_.published_serial) return;

  state_.published_serial = theirs.serial;
  const RenewalRecord own = std::exchange(ours, theirs);
  certs::add_unique(ours.retired, own.retired);
  // `init` has run here while the API was away, and could not know what it would replace.
  if (state_.has_own_changes && own.revision > theirs.revision) {
    ours.site = own.site;
    ours.terms = own.terms;
    certs::add_unique(ours.terms.sans, theirs.terms.sans);
    renew_all();
  }
  state_.has_own_changes = ours != theirs;
}

void Signer::renew_all() {
  state_.record.revision = after(state_.record.revision);
  state_.has_own_changes = true;
}

void Signer::record(const certs::Order& order, const RenewalRecord::Site& site) {
  RenewalRecord::Terms terms = state_.record.terms;
  terms.sans = order.sans;
  terms.front_proxy_name = order.front_proxy_name;
  terms.key_type = order.key_type;
  terms.lifetime = order.lifetime.count();
  if (std::exchange(state_.record.terms, terms) != terms) renew_all();
  if (std::exchange(state_.record.site, site) != site) state_.has_own_changes = true;
}

std::string Signer::retire(const std::string& typed) {
  RenewalRecord& record = state_.record;
  if (std::ranges::count(record.retired, typed) > 0) return typed;
  std::vector<std::string> all;
  std::vector<std::string> meant;
  for (const RenewalRecord::Instance& each : record.instances) {
    constexpr size_t kAfterTheHost = 14;
    all.push_back(each.name);
    if (typed == each.name || typed == each.name.substr(0, each.name.size() - kAfterTheHost) ||
        typed == each.address || typed == files::parse_host_port(each.address).host) {
      meant.push_back(each.name);
    }
  }
  if (meant.size() != 1) {
    throw Error(fmt::format("{} instance is called {}; choose from: {}",
                            meant.empty() ? "no" : "more than one", typed,
                            fmt::join(meant.empty() ? all : meant, ", ")));
  }
  record.retired.push_back(meant.front());
  state_.has_own_changes = true;
  return meant.front();
}

// In a rotation the nodes change one after another. So a node speaks only when its own files have
// changed, and one that lags undoes nothing.
bool Signer::note_own_cas() {
  const certs::Authority cluster(cas_.cluster);
  const certs::Authority front_proxy(cas_.front_proxy);
  RenewalRecord::Terms terms = state_.record.terms;
  terms.cluster_cas = tls::to_pem(cas_.read_cluster_cas());
  terms.client_cas = tls::to_pem(cas_.read_client_cas());
  terms.front_proxy_cas = tls::to_pem(front_proxy.bundle());
  const std::string digest = tls::to_hex(tls::sha256(fmt::format(
      "{} {} {} {} {}", terms.cluster_cas, terms.client_cas, terms.front_proxy_cas,
      tls::sha256_of(cluster.certificate()), tls::sha256_of(front_proxy.certificate()))));
  const std::string before = std::exchange(state_.own_cas, digest);
  if (before == digest || (before.empty() && terms == state_.record.terms)) return false;
  state_.record.terms = std::move(terms);
  renew_all();
  return true;
}

void Signer::publish() {
  constexpr int kTries = 5;
  RenewalRecord& record = state_.record;
  for (int tries = 1;; ++tries) {
    const size_t gone = std::erase_if(record.instances, [&](const RenewalRecord::Instance& each) {
      return each.not_after < tls::unix_now() || std::ranges::count(record.retired, each.name) > 0;
    });
    if (!state_.has_own_changes && gone == 0) return;
    record.serial = after(std::max(record.serial, state_.published_serial));
    const json data = record.seal(certs::Authority(cas_.front_proxy).key());
    try {
      if (record_version_.empty()) {
        api_->post({"/api/v1/namespaces/kube-system/configmaps", renewal::record_resource().title},
                   {{"metadata", {{"name", renewal::kRecordName}}}, {"data", data}});
      } else {
        api_->merge(renewal::record_resource(),
                    {{"metadata", {{"resourceVersion", record_version_}}}, {"data", data}});
      }
      state_.published_serial = record.serial;
      state_.has_own_changes = false;
    } catch (const client::Conflict&) {
      if (tries == kTries) throw;
    }
    read_record();
  }
}

std::string Signer::judge(const certs::RenewalRequest& request) const {
  const RenewalRecord& record = state_.record;
  const X509* present = request.presented.front().get();
  const int64_t now = tls::unix_now();
  const auto chain =
      tls::find_chain(request.presented, cas_.front_proxy.read_bundle(), tls::Usage::kClient);
  if (!chain || !chain->window.contains(now))
    throw Unfit("it shows no valid certificate of the front-proxy CA");
  if (request.time < now - certs::RenewalRequest::kLifetime)
    throw Unfit("it is over an hour old, or a clock is wrong");
  const std::string front_proxy_name = tls::common_name_of(present);
  if (front_proxy_name != record.terms.front_proxy_name &&
      !is_front_proxy_name(*api_, cas_, front_proxy_name))
    throw Unfit("the apiserver takes no front proxy of its certificate's name");
  const std::string name = certs::instance_name_of(present);
  if (std::ranges::any_of(record.retired, [&](const std::string& retired) {
        return name.empty() ? certs::has_origin(retired, present) : name == retired;
      })) {
    throw Unfit(
        "an instance with this key has been retired; to bring this host back, run `kubefront join "
        "--force` with a new join file");
  }
  try {
    if (!files::parse_host_port(request.address).is_ip()) throw Error("");
  } catch (const Error&) {
    throw Unfit("it gives no address of its own");
  }
  return name.empty()
             ? certs::new_instance_name(request.host, present, request.keys.front_proxy.get())
             : name;
}

// One that had its address stays listed, since that key can renew until it is retired.
void Signer::enrol(const RenewalRecord::Instance& instance) {
  constexpr size_t kMaxInstances = 500;  // far below what a ConfigMap holds
  std::vector<RenewalRecord::Instance>& all = state_.record.instances;
  // Another signer's write can come between, and its list then replaces ours.
  for (int tries = 0; std::ranges::count(all, instance) == 0; ++tries) {
    std::erase_if(all, [&](const auto& each) { return each.name == instance.name; });
    if (all.size() >= kMaxInstances) throw Unfit("too many instances are recorded; retire some");
    if (tries == 5) throw client::Conflict("the record keeps changing");
    all.push_back(instance);
    state_.has_own_changes = true;
    publish();
  }
}

void Signer::set_condition(const json& object, const std::string& type,
                           const std::string& message) const {
  json conditions = client::member(object, "/status/conditions");
  conditions.push_back(
      {{"type", type}, {"status", "True"}, {"reason", "Kubefront"}, {"message", message}});
  api_->merge(renewal::request_resource(text_of(object, "/metadata/name") +
                                        (type == "Failed" ? "/status" : "/approval")),
              {{"status", {{"conditions", std::move(conditions)}}}});
}

// Someone else's approval counts for nothing here.
Signer::Decision Signer::answer(const json& object) {
  Decision decision{text_of(object, "/metadata/name")};
  try {
    const certs::RenewalRequest request = open_request(object);
    const std::string name = judge(request);
    certs::Order wanted = order();
    const X509* present = request.presented.front().get();
    if (tls::organization_of(present) != certs::kJoinLabel)
      wanted.front_proxy_name = tls::common_name_of(present);
    wanted.label = certs::label_of_instance(name);
    const certs::CertificateSet set = certs::issue_set(wanted, cas_, request.keys);
    try {
      certs::set_from_answer(certs::answer_of(set), request.keys, state_.record.terms);
    } catch (const Error&) {
      throw Error(
          "this node's CAs are not among those that another node has recorded since; finish the "
          "rotation here");
    }
    enrol({name, request.address, tls::window_of(set.front_proxy.chain.front().get()).not_after,
           request.revision});
    if (!is_approved(object)) set_condition(object, "Approved", "for the instance " + name);
    api_->merge(renewal::request_resource(decision.request + "/status"),
                {{"status", {{"certificate", tls::to_base64(certs::answer_of(set))}}}});
    decision.instance = name;
  } catch (const Unfit& unfit) {
    decision.refusal = unfit.what();
    set_condition(object, is_approved(object) ? "Failed" : "Denied", decision.refusal);
  }
  return decision;
}

std::vector<Signer::Decision> Signer::answer_requests() {
  // Anyone with the right can fill the list, and each refusal costs a write.
  constexpr size_t kMostRefusals = 50;
  grant_rights(*api_);
  std::multimap<std::string, json> waiting;  // by age
  size_t unfit = 0;
  api_->list(renewal::requests_resource(
                 "fieldSelector=" +
                 kube::query_escape(std::string("spec.signerName=") + renewal::kSignerName)),
             [&](const json& object) {
               if (!renewal::answer_in(object).empty() || renewal::refusal_in(object)) return;
               try {
                 judge(open_request(object));
               } catch (const Unfit&) {
                 if (++unfit > kMostRefusals) return;
               }
               waiting.emplace(text_of(object, "/metadata/creationTimestamp"), object);
             });
  std::vector<Decision> decisions;
  for (const auto& [created, object] : waiting) {
    const client::Resource resource = renewal::request_resource(text_of(object, "/metadata/name"));
    try {
      decisions.push_back(answer(object));
    } catch (const Error&) {
      // Another signer may have been quicker.
      const json now = api_->get(resource).value_or(json());
      if (client::member(now, "/status") == client::member(object, "/status")) throw;
    }
  }
  return decisions;
}

}  // namespace kubefront::signer
