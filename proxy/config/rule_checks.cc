#include "proxy/config/rule_checks.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "files/strings.h"

namespace kubefront::config {
namespace {

using Words = std::span<const std::string_view>;

constexpr auto kResourceVerbs = std::to_array<std::string_view>(
    {"get", "list", "watch", "create", "update", "patch", "delete", "deletecollection", "proxy"});
// Outside the resources, the verb is the method.
constexpr auto kMethods =
    std::to_array<std::string_view>({"get", "head", "post", "put", "patch", "delete", "options"});

struct ResourceNames {
  std::string_view plural;
  std::string_view short_name = {};
};
// People write these as kubectl takes them: in the singular, or by a short name.
constexpr auto kUsualResources =
    std::to_array<ResourceNames>({{"certificatesigningrequests", "csr"},
                                  {"clusterrolebindings"},
                                  {"clusterroles"},
                                  {"configmaps", "cm"},
                                  {"cronjobs", "cj"},
                                  {"customresourcedefinitions", "crd"},
                                  {"daemonsets", "ds"},
                                  {"deployments", "deploy"},
                                  {"endpoints", "ep"},
                                  {"endpointslices"},
                                  {"events", "ev"},
                                  {"horizontalpodautoscalers", "hpa"},
                                  {"ingresses", "ing"},
                                  {"jobs"},
                                  {"leases"},
                                  {"namespaces", "ns"},
                                  {"networkpolicies", "netpol"},
                                  {"nodes", "no"},
                                  {"persistentvolumeclaims", "pvc"},
                                  {"persistentvolumes", "pv"},
                                  {"poddisruptionbudgets", "pdb"},
                                  {"pods", "po"},
                                  {"replicasets", "rs"},
                                  {"resourcequotas", "quota"},
                                  {"rolebindings"},
                                  {"roles"},
                                  {"secrets"},
                                  {"serviceaccounts", "sa"},
                                  {"services", "svc"},
                                  {"statefulsets", "sts"},
                                  {"storageclasses", "sc"}});

std::string plural_of(std::string word) {
  if (word.ends_with('y')) return word.replace(word.size() - 1, 1, "ies");
  return word + (word.ends_with('s') ? "es" : "s");
}

// Empty unless `typed` is another name of a usual resource, which a subresource may follow.
std::string resource_meant_by(const std::string& typed) {
  const std::string name = typed.substr(0, typed.find_first_of("/."));
  for (const auto& [plural, short_name] : kUsualResources) {
    if (!name.empty() && (name == short_name || plural_of(name) == plural))
      return std::string(plural) + typed.substr(name.size());
  }
  return "";
}

bool matches_any(const Pattern& pattern, Words words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return pattern.matches(word); });
}

bool may_start_with(const Pattern& pattern, std::string_view start) {
  return pattern.prefix().starts_with(start) ||
         (pattern.has_star() && start.starts_with(pattern.prefix()));
}

std::string why_value_never_matches(MatchKey key, const Pattern& value, bool names_resource) {
  if (key == MatchKey::kVerb && !matches_any(value, kResourceVerbs) &&
      (names_resource || !matches_any(value, kMethods))) {
    return fmt::format("is not one of Kubernetes' verbs, which are {}",
                       fmt::join(kResourceVerbs, ", "));
  }
  if (key == MatchKey::kResource) {
    const std::string meant = resource_meant_by(value.text());
    return meant.empty() ? "" : "is not the name in the API's paths; write " + meant;
  }
  if (key == MatchKey::kApiGroup &&
      (value.text() == "v1" || value.text().find('/') != std::string::npos)) {
    return "has a version; write the group alone, such as apps, or core for the group with no name";
  }
  if (key != MatchKey::kPath) return "";
  if (!may_start_with(value, "/")) return "does not start with /";
  if (value.text().find('?') != std::string::npos) return "has a query, which is no part of a path";
  if (names_resource && !may_start_with(value, "/api")) {
    return "has no resource; remove either the path, or `api_group`, `resource` and `namespace`";
  }
  return "";
}

bool names_a_backend(const Config& config, const Rule& rule) {
  return std::ranges::find_first_of(rule.backends, config.backends) != rule.backends.end();
}

}  // namespace

std::string why_never_matched(const Match& match) {
  const bool names_resource = match.has(MatchKey::kApiGroup) || match.has(MatchKey::kResource) ||
                              match.has(MatchKey::kNamespace);
  for (const MatchKey key : Match::kKeys) {
    for (const Pattern& value : match[key]) {
      const std::string cause = why_value_never_matches(key, value, names_resource);
      if (!cause.empty()) {
        return fmt::format("the {} {} {}", to_string(key), files::quote(value.text()), cause);
      }
    }
  }
  return "";
}

std::vector<RuleFinding> check_rules(const Config& config) {
  const bool passes_through = config.mode == Mode::kPassthrough;
  std::vector<RuleFinding> findings;
  for (auto rule = config.rules.begin(); rule != config.rules.end(); ++rule) {
    const auto report = [&](bool is_certain, const std::string& text) {
      findings.push_back({fmt::format("rule {} {}", rule->name, text), is_certain});
    };
    const auto earlier = std::find_if(config.rules.begin(), rule, [&](const Rule& other) {
      return !other.count_only && other.match.covers(rule->match) &&
             (!passes_through || other.applies_to_connections());
    });
    if (passes_through && !rule->applies_to_connections()) {
      report(true,
             "cannot be applied in passthrough mode, which can match only `address` and "
             "cannot throttle; remove it, or set `mode: terminate`");
    } else if (const std::string cause = why_never_matched(rule->match); !cause.empty()) {
      report(true, "has a value that can never match: " + cause);
    } else if (earlier != rule) {
      report(true, fmt::format("can never match, since rule {} comes first and takes all of its "
                               "requests; swap them, or narrow that one",
                               earlier->name));
    } else if (!rule->backends.empty() && !config.discovery && !names_a_backend(config, *rule)) {
      report(false,
             "names none of the `backends`; write each as it is there, or by its IP address");
    } else if (!config.review_tokens && rule->match.names_someone()) {
      report(false, "knows a token only by its claim, since `review_tokens` is off");
    }
  }
  return findings;
}

}  // namespace kubefront::config
