#include "proxy/admin/combine.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "proxy/admin/list_query.h"
#include "proxy/kube/url.h"

namespace kubefront::admin {
namespace {

using Keys = std::initializer_list<const char*>;
using Rows = Json::array_t;

Rows& rows(Json& json, const char* key) {
  return json.at(key).get_ref<Rows&>();
}

const Rows& rows(const Json& json, const char* key) {
  return json.at(key).get_ref<const Rows&>();
}

// Adds each number to the one in its place.
void add(Json& sum, const Json& more) {
  if (sum.is_object()) {
    for (auto& [key, value] : sum.get_ref<Json::object_t&>()) {
      if (more.contains(key)) add(value, more.at(key));
    }
  } else if (sum.is_number_integer() && more.is_number_integer()) {
    sum = sum.get<uint64_t>() + more.get<uint64_t>();
  } else {
    sum = rounded(sum.get<double>() + more.get<double>());
  }
}

void add(Json& sum, const Json& more, Keys keys) {
  for (const char* key : keys) add(sum.at(key), more.at(key));
}

// Calls `join` for two rows whose `labels` are equal, and takes over the others if `takes_new`.
template <class Join>
void join_rows(Rows& ours, const Rows& theirs, Keys labels, bool takes_new, const Join& join) {
  const auto label_of = [labels](const Json& row) {
    std::string label;
    for (const char* key : labels) label.append(row.value(key, "")).push_back('\0');
    return label;
  };
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < ours.size(); ++i) places[label_of(ours[i])] = i;
  for (const Json& row : theirs) {
    if (const auto place = places.find(label_of(row)); place != places.end()) {
      join(ours[place->second], row);
    } else if (takes_new) {
      ours.push_back(row);
    }
  }
}

template <class Rank>
void keep_highest(Rows& list, size_t most, const Rank& rank) {
  for (const Json& row : list) rank(row);  // a sort must not be cut short by an exception
  std::ranges::stable_sort(list, std::greater(), rank);
  list.resize(std::min(list.size(), most));
}

// Each list has shares of its own whole, and `their_part` is theirs of both.
void join_shares(Rows& ours, Rows theirs, Keys labels, const char* share, double their_part,
                 size_t most) {
  for (Json& row : ours) row[share] = rounded(row.at(share).get<double>() * (1 - their_part));
  for (Json& row : theirs) row[share] = rounded(row.at(share).get<double>() * their_part);
  join_rows(ours, theirs, labels, true,
            [share](Json& row, const Json& more) { add(row, more, {share}); });
  keep_highest(ours, most, [share](const Json& row) { return row.at(share).get<double>(); });
}

double part_of(double theirs, double ours) {
  return theirs + ours > 0 ? theirs / (theirs + ours) : 0.5;
}

void add_rules(Json& sum, const peers::Answer& answer, const Json& more) {
  join_rows(rows(sum, "rules"), rows(more, "rules"), {"name"}, !answer.from.is_old_process,
            [](Json& rule, const Json& same) {
              add(rule, same, {"matched", "delayed", "refused"});
            });
}

void add_callers(Json& sum, const Json& more, const ListQuery& query) {
  const auto activity = [](const Json& caller) {
    return caller.at("requests_per_second").get<double>() + caller.at("open_watches").get<double>();
  };
  const Keys labels{"user", "claimed_user", "agent", "address", "verb", "resource"};
  join_rows(rows(sum, "callers"), rows(more, "callers"), labels, true,
            [&](Json& caller, const Json& same) {
              constexpr size_t kInABreakdown = 4;
              const double part = part_of(activity(same), activity(caller));
              for (const char* key : {"users", "agents", "addresses", "operations"}) {
                if (caller.contains(key))
                  join_shares(rows(caller, key), rows(same, key), labels, "share", part,
                              kInABreakdown);
              }
              add(caller, same,
                  {"requests_per_second", "errors_per_second", "bytes_per_second",
                   "apiserver_seconds_per_second", "open_requests", "open_watches", "requests",
                   "errors", "bytes"});
            });
  constexpr std::array kMeasures{"requests_per_second", "bytes_per_second",
                                 "apiserver_seconds_per_second", "open_watches",
                                 "errors_per_second"};
  keep_highest(rows(sum, "callers"), query.limit, [&](const Json& caller) {
    return std::pair(caller.at(kMeasures.at(static_cast<size_t>(query.sort))).get<double>(),
                     activity(caller));
  });
  add(sum, more, {"list_queue"});
}

int64_t clock_lead(const Json& ours, const Json& theirs) {
  return peers::time_from(ours.at("now")) - peers::time_from(theirs.at("now"));
}

void add_certificates(Json& sum, const Json& more) {
  Rows theirs = rows(more, "certificates");
  for (Json& seen : theirs)
    seen["last_seen"] = peers::time_from(seen.at("last_seen")) + clock_lead(sum, more);
  Rows& list = rows(sum, "certificates");
  join_rows(list, theirs, {"sha256"}, true, [](Json& seen, const Json& again) {
    if (again.at("last_seen") > seen.at("last_seen")) seen = again;
  });
  keep_highest(list, list.size(), [](const Json& seen) {
    const std::string why = seen.at("rejected");
    return std::pair(why.empty() || why == "expired" || why == "not_yet_valid",
                     -seen.at("not_after").get<double>());
  });
  sum["total"] =
      std::max({list.size(), sum.at("total").get<size_t>(), more.at("total").get<size_t>()});
}

// Each of our samples takes the one of theirs that covers its time.
void add_history(Json& sum, const Json& more) {
  constexpr int64_t kLongestStep = 7;
  std::map<int64_t, const Json*> theirs;
  for (const Json& sample : rows(more, "samples"))
    theirs[peers::time_from(sample.at("time")) + clock_lead(sum, more)] = &sample;
  for (Json& sample : rows(sum, "samples")) {
    const int64_t time = sample.at("time");
    const auto after = theirs.upper_bound(time);
    if (after == theirs.begin() || time - std::prev(after)->first > kLongestStep) continue;
    add(sample, *std::prev(after)->second, {"backends", "local"});
  }
}

void add_backends(Json& sum, const Json& more, double their_part) {
  const auto weigh = [](Json& backend, double part) {
    backend["recent_share"] = rounded(backend.at("recent_share").get<double>() * part);
  };
  Rows theirs = rows(more, "backends");
  for (Json& backend : theirs) weigh(backend, their_part);
  for (Json& backend : rows(sum, "backends")) weigh(backend, 1 - their_part);
  join_rows(rows(sum, "backends"), theirs, {"address"}, false, [](Json& backend, const Json& same) {
    add(backend, same,
        {"requests", "failures", "recent_share", "open_requests", "open_watches", "open_tunnels",
         "connections_opened"});
  });
  for (Json& drain : rows(sum, "drains")) {
    for (const Json& backend : theirs) {
      const bool is_idle = backend.at("open_requests") == 0 && backend.at("open_watches") == 0 &&
                           backend.at("open_tunnels") == 0;
      if (backend.at("address") == drain.at("address") && drain.at("ended") == 0 && !is_idle)
        drain["finished"] = 0;
    }
  }
}

void add_warning(Json& status, const std::string& warning) {
  status.at("warnings").push_back(warning);
}

void add_troubles(Json& sum, const peers::Instance& from, const Json& more) {
  if (more.at("ready") != true) {
    add_warning(sum, fmt::format("{} is not ready: {}; run `kubefront doctor` there", from.title(),
                                 more.at("not_ready_reason").get<std::string>()));
  }
  for (const Json& warning : rows(more, "warnings")) {
    if (std::ranges::count(rows(sum, "warnings"), warning) > 0) continue;
    add_warning(sum, fmt::format("on {}, {}", from.title(), warning.get<std::string>()));
  }
  join_rows(
      rows(sum, "backends"), rows(more, "backends"), {"address"}, false,
      [&](Json& ours, const Json& theirs) {
        // A change of a moment ago may only not have been seen here yet.
        const bool has_lasted =
            peers::time_from(more.at("now")) - peers::time_from(theirs.at("since")) > 5;
        if (ours.at("state") != "ready" || theirs.at("state") == "ready" || !has_lasted) return;
        add_warning(
            sum,
            fmt::format(
                "{} finds {} {}, although it is ready from here; look at the network between them",
                from.title(), theirs.at("address").get<std::string>(),
                theirs.at("state").get<std::string>()));
      });
}

void add_status(Json& sum, const peers::Answer& answer, const Json& more) {
  constexpr size_t kUsersShown = 10;
  const double part = part_of(more.at("recent_requests"), sum.at("recent_requests"));
  add_backends(sum, more, part);
  if (!sum.at("users").is_null()) {
    join_shares(rows(sum, "users"), rows(more, "users"), {"name", "claimed_name"}, "recent_share",
                part, kUsersShown);
  }
  add(sum, more, {"recent_requests", "connections", "shared_watches"});
  if (answer.from.is_old_process) return;
  add(sum, more,
      {"connections_failed", "local_replies", "local_failures", "retries", "watch_resumptions",
       "refusals", "list_queue"});
  add_troubles(sum, answer.from, more);
}

// What tells one instance from another.
Json own_part(const Json& status) {
  Json part;
  for (const char* key : {"version", "pid", "listen", "ready", "connections"})
    part[key] = status.at(key);
  part["uptime"] = peers::time_from(status.at("now")) - peers::time_from(status.at("started"));
  return part;
}

void add_answer(Json& sum, std::string_view target, const peers::Answer& answer, const Json& more) {
  const std::string_view path = kube::take_until(target, '?');
  if (path == "/history") return add_history(sum, more);
  if (path == "/client-certificates") return add_certificates(sum, more);
  add_rules(sum, answer, more);
  if (path == "/callers") add_callers(sum, more, ListQuery(target));
  if (path == "/status") add_status(sum, answer, more);
}

Json instance_json(const peers::Instance& instance, bool has_answered) {
  return {{"name", instance.name},
          {"address", instance.address},
          {"old_process", instance.is_old_process},
          {"linked", instance.is_linked},
          {"answered", has_answered},
          {"problem", has_answered ? "" : instance.problem}};
}

}  // namespace

bool is_combinable(std::string_view path) {
  return path == "/status" || path == "/history" || path == "/rules" || path == "/callers" ||
         path == "/client-certificates";
}

Json instances_json(const peers::Instance& self, const peers::Answers& answers) {
  Json list = Json::array({instance_json(self, true)});
  for (const peers::Answer& each : answers)
    list.push_back(instance_json(each.from, each.body.has_value()));
  return list;
}

Json combine(std::string_view target, Json own, const peers::Instance& self,
             peers::Answers answers) {
  const bool is_status = target.starts_with("/status");
  std::vector<Json> parts{is_status ? own_part(own) : Json::object()};
  for (peers::Answer& answer : answers) {
    Json& part = parts.emplace_back(Json::object());
    if (!answer.body) continue;
    try {
      Json sum = own;
      add_answer(sum, target, answer, *answer.body);
      if (is_status) part = own_part(*answer.body);
      own = std::move(sum);
    } catch (const std::exception&) {
      answer.body.reset();
      answer.from.problem = "its answer cannot be read, so it may run another release";
    }
  }
  own["instances"] = instances_json(self, answers);
  if (!is_status) return own;

  for (size_t i = 0; i < parts.size(); ++i) own["instances"][i].update(parts[i]);
  for (const peers::Answer& answer : answers) {
    if (answer.body) continue;
    add_warning(own,
                fmt::format("{} is missing from these figures: {}; run `kubefront doctor` there",
                            answer.from.title(), answer.from.problem));
  }
  for (const Json& warning : Rows(rows(own, "peer_warnings"))) add_warning(own, warning);
  own.erase("peer_warnings");
  return own;
}

}  // namespace kubefront::admin
