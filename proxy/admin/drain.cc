#include "proxy/admin/drain.h"

#include <fmt/core.h>

#include <algorithm>

#include "files/error.h"
#include "files/values.h"
#include "proxy/kube/url.h"

namespace kubefront::admin {
namespace {

using Backends = std::vector<const BackendReport*>;

std::string parameter(std::string_view query, std::string_view name) {
  const std::optional<kube::Unescaped> value = kube::query_value(query, name);
  return std::string(value ? value->text() : "");
}

// Throws Error if `typed` is no host. Without a port of its own, it matches any.
bool refers_to(std::string_view typed, const std::string& host_port) {
  const files::HostPort candidate = files::parse_host_port(host_port);
  return files::parse_host_port(typed, candidate.port) == candidate;
}

std::string list_names(const Backends& backends) {
  std::string names;
  for (const BackendReport* backend : backends) {
    if (!names.empty()) names += ", ";
    names += backend->name;
    if (backend->name != backend->address) names += fmt::format(" ({})", backend->address);
  }
  return names.empty() ? "none" : names;
}

}  // namespace

DrainDecision decide_drain(std::string_view query, bool draining,
                           const std::vector<BackendReport>& backends) {
  const std::string typed = parameter(query, "backend");
  if (typed.empty()) return {400, "name the backend, as in ?backend=cp1:6443"};

  Backends chosen;
  Backends others;
  try {
    for (const BackendReport& backend : backends) {
      const bool named = refers_to(typed, backend.name) || refers_to(typed, backend.address);
      (named ? chosen : others).push_back(&backend);
    }
  } catch (const Error& error) {
    return {400, error.what()};
  }
  if (chosen.empty()) {
    return {404, fmt::format("no backend is called {}; the backends are: {}", typed,
                             list_names(others))};
  }
  const auto has_other_name = [&](const BackendReport* b) { return b->name != chosen[0]->name; };
  if (std::any_of(chosen.begin(), chosen.end(), has_other_name)) {
    return {400,
            fmt::format("{} could mean any of {}; give its port too", typed, list_names(chosen))};
  }

  const auto in_service = [](const BackendReport* b) { return !b->draining && !b->removed; };
  const auto takes_over = [&](const BackendReport* b) { return b->usable && in_service(b); };
  const bool is_forced = draining && parameter(query, "force") == "true";
  const bool is_last = std::none_of(others.begin(), others.end(), takes_over);
  if (draining && !is_forced && is_last && std::any_of(chosen.begin(), chosen.end(), in_service)) {
    return {409, fmt::format("no other backend is usable, so draining {} would leave clients "
                             "with none; bring another back first, or use --force",
                             typed)};
  }

  DrainDecision decision{.causes_outage = is_forced && is_last};
  for (const BackendReport* backend : chosen) decision.addresses.push_back(backend->address);
  return decision;
}

}  // namespace kubefront::admin
