#include "proxy/admin/admin_server.h"

#include "proxy/admin/combine.h"
#include "tls/digest.h"

namespace kubefront::admin {
namespace {

std::string path_of(const std::string& target) {
  return target.substr(0, target.find('?'));
}

}  // namespace

AdminServer::AdminServer(net::Loop& loop, MakeReport make_report, std::string secret,
                         peers::Mesh& mesh)
    : make_report_(std::move(make_report)),
      secret_(std::move(secret)),
      mesh_(mesh),
      server_(loop, 4096),
      proxy_headers_(loop),
      sampler_(loop, Callback::to<&AdminServer::sample>(this)) {
  sampler_.start(0s);
}

std::string AdminServer::instance_id_for(const std::string& secret) {
  return tls::to_hex(tls::sha256(secret)).substr(0, 16);
}

void AdminServer::serve(Descriptor socket, bool metrics_listener, bool may_send_proxy_header) {
  if (!may_send_proxy_header) return serve_http(std::move(socket), metrics_listener);
  proxy_headers_.add(std::move(socket),
                     [=, this](Descriptor rest) { serve_http(std::move(rest), metrics_listener); });
}

void AdminServer::serve_http(Descriptor socket, bool metrics_listener) {
  server_.serve(std::move(socket),
                [=, this](const http::Head& head, const PlainServer::Respond& respond) {
                  answer(head, metrics_listener ? Access::kMetrics : access_of(head), respond);
                });
}

// It compares digests, so that the time taken tells nothing of the secret.
Access AdminServer::access_of(const http::Head& head) const {
  const bool has_secret =
      tls::sha256(head.get(http::Name::kAuthorization)) == tls::sha256("Bearer " + secret_);
  return has_secret ? Access::kNames : Access::kHealth;
}

void AdminServer::answer(const http::Head& head, Access access,
                         const PlainServer::Respond& respond) {
  const AdminRequest request{std::string(head.method()), std::string(head.target()), access};
  if (!is_combinable(path_of(request.target))) return answer_own(request, respond);
  answer_own(request, [this, request, respond](const AdminResponse& own) {
    if (own.status != 200) return respond(own);
    ask_others(request, [this, request, respond, own](peers::Answers answers) {
      AdminResponse whole = own;
      whole.body =
          to_text(combine(request.target, Json::parse(own.body), mesh_.self(), std::move(answers)),
                  request.target.starts_with("/history") ? -1 : 2);
      respond(whole);
    });
  });
}

void AdminServer::answer_own(const AdminRequest& request, PlainServer::Respond respond) {
  make_report_(AdminSite::parts_for(request),
               [this, request, respond = std::move(respond)](const Report& report) {
                 respond(site_.respond(request, report));
               });
}

// However often strangers ask, the peers have one question of theirs for each path.
void AdminServer::ask_others(const AdminRequest& request, peers::Questions::Done done) {
  constexpr size_t kMaxStrangers = 128;
  constexpr Duration kPatience = 2s;
  if (request.access == Access::kNames) {
    return mesh_.ask({{"read", request.target}, {"names", true}}, kPatience, std::move(done));
  }
  const std::string path = path_of(request.target);
  std::vector<peers::Questions::Done>& waiting = strangers_[path];
  // Beyond that, the oldest has lost its connection.
  if (waiting.size() >= kMaxStrangers) waiting.erase(waiting.begin());
  waiting.push_back(std::move(done));
  if (waiting.size() > 1) return;
  mesh_.ask({{"read", path}, {"names", false}}, kPatience,
            [this, path](const peers::Answers& answers) {
              for (const auto& each : std::exchange(strangers_[path], {})) each(answers);
            });
}

void AdminServer::read_own(const std::string& target, bool with_names,
                           std::function<void(Json)> receive) {
  if (!is_combinable(path_of(target))) return receive(nullptr);
  answer_own({"GET", target, with_names ? Access::kNames : Access::kHealth},
             [receive = std::move(receive)](const AdminResponse& own) {
               receive(own.status == 200 ? Json::parse(own.body) : Json());
             });
}

void AdminServer::sample() {
  make_report_({.stats = true}, [this](const Report& report) { site_.sample(report); });
  sampler_.start(AdminSite::kSampleInterval);
}

}  // namespace kubefront::admin
