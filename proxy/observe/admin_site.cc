#include "proxy/observe/admin_site.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "files/error.h"
#include "files/values.h"
#include "proxy/observe/callers_json.h"
#include "proxy/observe/drain.h"
#include "proxy/observe/metrics.h"
#include "proxy/observe/status_json.h"
#include "status_page.h"

namespace kubefront::observe {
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

AdminResponse refuse_method(const std::string& allowed) {
  AdminResponse response = refuse(405, "this path takes only " + allowed);
  response.headers.emplace_back("allow", allowed);
  return response;
}

std::string_view path_of(const AdminRequest& request) {
  return std::string_view{request.target}.substr(0, request.target.find('?'));
}

std::string_view query_of(const AdminRequest& request) {
  const size_t start = std::min(path_of(request).size() + 1, request.target.size());
  return std::string_view{request.target}.substr(start);
}

bool has_any_header(const AdminRequest& request, std::initializer_list<std::string_view> names) {
  return std::any_of(request.headers.begin(), request.headers.end(), [names](const auto& header) {
    return std::find(names.begin(), names.end(), header.first) != names.end();
  });
}

bool names_loopback(std::string_view host_header) {
  try {
    const std::string host = files::parse_host_port(host_header).host;
    return host == "localhost" || files::parse_cidr("127.0.0.0/8").contains(host) ||
           files::parse_cidr("::1").contains(host);
  } catch (const Error&) {
    return false;
  }
}

// A loopback peer is not enough: a web page can point a name of its own at 127.0.0.1, and a
// reverse proxy on this machine speaks for others.
bool is_local(const AdminRequest& request) {
  return request.from_loopback && names_loopback(request.host) &&
         !has_any_header(request, {"forwarded", "x-forwarded-for", "x-real-ip", "via"});
}

AdminResponse change_draining(const AdminRequest& request, const Report& report,
                              AdminActions& actions) {
  if (request.method != "POST") return refuse_method("POST");
  if (!is_local(request)) {
    return refuse(
        403, "actions are taken only on this machine, at a loopback address such as 127.0.0.1");
  }
  if (has_any_header(request, {"origin", "sec-fetch-site"})) {
    return refuse(403, "actions are not taken from a browser; use the kubefront command");
  }
  if (!has_any_header(request, {kActionHeader})) {
    return refuse(403, fmt::format("actions need the header '{}: 1'", kActionHeader));
  }
  const bool draining = path_of(request) == "/drain";
  const DrainDecision decision = decide_drain(query_of(request), draining, report.backends);
  if (!decision.error.empty()) return refuse(decision.status, decision.error);
  try {
    for (const std::string& address : decision.addresses) actions.set_draining(address, draining);
  } catch (const Error& error) {
    return refuse(503, error.what());
  }
  return reply(200, kJson, draining_json(decision.addresses, draining));
}

AdminResponse list_clients(const AdminRequest& request, const Report& report) {
  if (!is_local(request)) {
    return refuse(
        403, "clients are named only on this machine, at a loopback address such as 127.0.0.1");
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
  if (request.metrics_listener) return {};
  if (path == kCallers && is_local(request)) return {.callers = ListQuery(query_of(request)).by};
  if (path == kClientCertificates && is_local(request)) {
    return {.client_certificates = ListQuery(query_of(request)).limit};
  }
  return {.stats = path == "/status"};
}

AdminResponse AdminSite::respond(const AdminRequest& request, const Report& report,
                                 AdminActions& actions) {
  const std::string_view path = path_of(request);
  if (request.metrics_listener && path != "/healthz" && path != "/readyz" && path != "/metrics") {
    return refuse(404, "this listener serves only /healthz, /readyz and /metrics");
  }
  if (path == "/drain" || path == "/undrain") return change_draining(request, report, actions);
  if (request.method != "GET" && request.method != "HEAD") return refuse_method("GET, HEAD");

  if (path == "/healthz") return reply(200, kText, "ok\n");
  if (path == "/readyz") {
    return report.not_ready_reason.empty() ? reply(200, kText, "ok\n")
                                           : reply(503, kText, report.not_ready_reason + '\n');
  }
  if (path == "/metrics") return reply(200, kPrometheus, render_metrics(report));
  if (path == "/history") return reply(200, kJson, history_json(history_));
  if (path == "/status") {
    const UserNames names = is_local(request) ? UserNames::kShown : UserNames::kHidden;
    return reply(200, kJson, status_json(report, history_, names));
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

}  // namespace kubefront::observe
