#include "proxy/admin/callers_json.h"

#include "proxy/admin/rules_json.h"
#include "proxy/kube/url.h"

namespace kubefront::admin {
namespace {

using Caller = observe::CallerSnapshot::Caller;

double measure(const Caller& caller, Order order) {
  const std::array values{caller.requests, caller.bytes, caller.apiserver_seconds,
                          static_cast<double>(caller.row->total.open_watches), caller.errors};
  return values[static_cast<size_t>(order)];
}

Json label_json(observe::Grouping grouping, std::string_view key) {
  if (grouping != observe::Grouping::kUser) return {{to_string(grouping), key}};
  const auto [user, claim] = observe::SourceKeys::name_in(key);
  return {{"user", user}, {"claimed_user", claim}};
}

Json operation_json(std::string_view key) {
  const std::string_view verb = kube::take_until(key, ' ');
  return {{"verb", verb}, {"resource", key}};
}

Json breakdown_json(const observe::CallerRow& row, observe::Grouping grouping) {
  auto entries = row.breakdowns[static_cast<size_t>(grouping)].entries();
  std::ranges::stable_sort(entries, std::greater(),
                           [](const auto& entry) { return entry.value.sum(); });
  Json list = Json::array();
  for (const observe::CallerRow::Breakdown::Entry& entry : entries) {
    list.push_back(grouping == observe::Grouping::kResource ? operation_json(entry.key)
                                                            : label_json(grouping, entry.key));
    list.back()["share"] = rounded(entry.value.sum() / row.lately.sum());
  }
  return list;
}

Json caller_json(const Caller& caller, observe::Grouping grouping) {
  const observe::CallerRow& row = *caller.row;
  Json json = label_json(grouping, caller.key);
  if (grouping == observe::Grouping::kUser) {
    json["groups"] = std::vector<std::string_view>(row.groups.begin(), row.groups.end());
  }
  json.update({{"requests_per_second", rounded(caller.requests)},
               {"errors_per_second", rounded(caller.errors)},
               {"bytes_per_second", std::llround(caller.bytes)},
               {"apiserver_seconds_per_second", rounded(caller.apiserver_seconds)},
               {"open_requests", row.total.open_requests},
               {"open_watches", row.total.open_watches},
               {"requests", row.total.requests},
               {"errors", row.total.errors},
               {"bytes", row.total.bytes}});
  constexpr std::array<const char*, observe::kGroupingCount> kKeys{"users", "agents", "addresses",
                                                                   "operations"};
  for (size_t i = 0; i < observe::kGroupingCount; ++i) {
    const auto other = static_cast<observe::Grouping>(i);
    if (other != grouping || other == observe::Grouping::kResource)
      json[kKeys[i]] = breakdown_json(row, other);
  }
  return json;
}

}  // namespace

std::string callers_json(const Report& report, const ListQuery& query) {
  std::vector<Caller> callers = report.callers->callers();
  std::ranges::sort(callers, std::greater(), [&](const Caller& caller) {
    return std::tuple(measure(caller, query.sort), caller.requests, caller.row->recent, caller.key);
  });
  Json list = Json::array();
  for (const Caller& caller : callers) {
    if (list.size() < query.limit) list.push_back(caller_json(caller, query.by));
  }
  return to_text({{"now", report.now},
                  {"by", to_string(query.by)},
                  {"sort", to_string(query.sort)},
                  {"callers", std::move(list)},
                  {"rules", rules_json(report.rules)},
                  {"list_queue", list_queue_json(report.list_queue)}});
}

std::string client_certificates_json(const Report& report) {
  Json list = Json::array();
  for (const observe::SeenCertificate& seen : report.client_certificates) {
    list.push_back({{"subject", std::string_view{seen.subject}},
                    {"sha256", tls::to_hex(seen.sha256)},
                    {"not_after", seen.not_after},
                    {"last_seen", seen.last_seen},
                    {"address", std::string_view{seen.address}},
                    {"rejected", seen.rejection ? to_string(*seen.rejection) : ""}});
  }
  return to_text({{"now", report.now},
                  {"total", report.client_certificate_count},
                  {"certificates", std::move(list)}});
}

}  // namespace kubefront::admin
