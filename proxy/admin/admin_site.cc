#include "proxy/admin/admin_site.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "proxy/admin/callers_json.h"
#include "proxy/admin/metrics.h"
#include "proxy/admin/rules_json.h"
#include "proxy/admin/status_json.h"
#include "status_page.h"

namespace kubefront::admin {
namespace {

constexpr std::string_view kText = "text/plain; charset=utf-8";
constexpr std::string_view kScript = "text/javascript; charset=utf-8";
constexpr std::string_view kJson = "application/json";
constexpr std::string_view kPrometheus = "text/plain; version=0.0.4; charset=utf-8";
constexpr std::string_view kContentPolicy =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'";

constexpr std::string_view kCallers = "/callers";
constexpr std::string_view kClientCertificates = "/client-certificates";

struct Asset {
  std::string_view path;
  std::string_view type;
  std::string_view content;
};
constexpr std::array kAssets{
    Asset{"/", "text/html; charset=utf-8", page::index_html},
    Asset{"/page.css", "text/css; charset=utf-8", page::page_css},
    Asset{"/page.js", kScript, page::page_js},
    Asset{"/plot.js", kScript, page::plot_js},
    Asset{"/dom.js", kScript, page::dom_js},
    Asset{"/format.js", kScript, page::format_js},
    Asset{"/backends.js", kScript, page::backends_js},
    Asset{"/clients.js", kScript, page::clients_js},
    Asset{"/instances.js", kScript, page::instances_js},
    Asset{"/rules.js", kScript, page::rules_js},
    Asset{"/icon.svg", "image/svg+xml", page::icon_svg},
};

AdminResponse reply(int status, std::string_view type, std::string body) {
  return {status,
          {{"content-type", std::string(type)},
           {"cache-control", "no-store"},
           {"x-content-type-options", "nosniff"},
           {"content-security-policy", std::string(kContentPolicy)}},
          std::move(body)};
}

AdminResponse refuse(int status, std::string_view message) {
  return reply(status, kJson, error_json(message));
}

std::string_view path_of(const AdminRequest& request) {
  return std::string_view{request.target}.substr(0, request.target.find('?'));
}

std::string_view query_of(const AdminRequest& request) {
  const size_t start = std::min(path_of(request).size() + 1, request.target.size());
  return std::string_view{request.target}.substr(start);
}

AdminResponse list_clients(const AdminRequest& request, const Report& report) {
  if (request.access != Access::kNames) {
    return refuse(403,
                  "clients are named only to root and kubefront's user; run `kubefront top`, or "
                  "open the link that `kubefront status --link` prints");
  }
  const ListQuery query(query_of(request));
  if (!query.error.empty()) return refuse(400, query.error);
  if (report.mode == "passthrough") {
    return refuse(409, "passthrough mode cannot see who is calling; that needs `mode: terminate`");
  }
  return reply(200, kJson,
               path_of(request) == kCallers ? callers_json(report, query)
                                            : client_certificates_json(report));
}

}  // namespace

ReportParts AdminSite::parts_for(const AdminRequest& request) {
  const std::string_view path = path_of(request);
  if (path == "/metrics") return {.stats = true};
  if (request.access == Access::kNames) {
    if (path == kCallers) return {.callers = ListQuery(query_of(request)).by};
    if (path == kClientCertificates)
      return {.client_certificates = ListQuery(query_of(request)).limit};
  }
  return {.stats = path == "/status" && request.access != Access::kMetrics};
}

AdminResponse AdminSite::respond(const AdminRequest& request, const Report& report) const {
  const std::string_view path = path_of(request);
  if (request.access == Access::kMetrics && path != "/healthz" && path != "/readyz" &&
      path != "/metrics") {
    return refuse(404, "this listener serves only /healthz, /readyz and /metrics");
  }
  if (request.method != "GET" && request.method != "HEAD") {
    AdminResponse response = refuse(
        405, "nothing can be changed over HTTP; run a command such as `kubefront drain` as root");
    response.headers.emplace_back("allow", "GET, HEAD");
    return response;
  }

  if (path == "/healthz") return reply(200, kText, "ok\n");
  if (path == "/readyz") {
    return report.not_ready_reason.empty() ? reply(200, kText, "ok\n")
                                           : reply(503, kText, report.not_ready_reason + '\n');
  }
  if (path == "/metrics") return reply(200, kPrometheus, render_metrics(report));
  if (path == "/control") return reply(200, kJson, control_json(report));
  if (path == "/history") return reply(200, kJson, history_json(history_, report.now));
  if (path == "/status") {
    const UserNames names =
        request.access == Access::kNames ? UserNames::kShown : UserNames::kHidden;
    return reply(200, kJson, status_json(report, history_, names));
  }
  if (path == "/rules" && request.access == Access::kNames) {
    return reply(200, kJson, to_text({{"now", report.now}, {"rules", rules_json(report.rules)}}));
  }
  if (path == kCallers || path == kClientCertificates) return list_clients(request, report);
  for (const Asset& asset : kAssets) {
    if (path == asset.path) return reply(200, asset.type, std::string(asset.content));
  }
  return refuse(404, "no such path; try /, /status, /callers, /metrics, /healthz or /readyz");
}

void AdminSite::sample(const Report& report) {
  history_.add(report);
}

}  // namespace kubefront::admin
