#include "proxy/server/admin_server.h"

#include "proxy/request/local_reply.h"

namespace kubefront::server {
namespace {

constexpr size_t kMaxConnections = 128;
constexpr http::ServerLimits kLimits{
    .header_bytes = 32768, .url_bytes = 4096, .head_timeout = 10s, .idle_timeout = 2min};

using StreamSlot = std::shared_ptr<http::Stream*>;

// Empties the slot if the client leaves before the report is ready.
class PendingReply final : public http::StreamHandler {
 public:
  explicit PendingReply(StreamSlot slot) : slot_(std::move(slot)) {}

  void on_failure(http::Failure /*failure*/) override { *slot_ = nullptr; }

 private:
  StreamSlot slot_;
};

void send(http::Stream& stream, const observe::AdminResponse& response) {
  http::Head head;
  head.status = response.status;
  head.content_length = response.body.size();
  for (const auto& [name, value] : response.headers) head.add(name, value);
  stream.send_head(head, nullptr, false);
  stream.send_data(response.body);
  stream.send_end();
}

}  // namespace

class AdminServer::Connection final : public net::Disposable,
                                      public SetMember,
                                      private http::ServerConnection::Owner {
 public:
  Connection(AdminServer& server, Descriptor socket, bool from_loopback, bool metrics_listener)
      : server_(server),
        transport_(server.loop_, std::move(socket), nullptr),
        connection_(http::make_server(server.loop_, transport_, kLimits, *this)),
        last_request_(server.loop_.now()),
        from_loopback_(from_loopback),
        metrics_listener_(metrics_listener) {}

  http::ServerConnection& connection() { return *connection_; }
  TimePoint last_request() const { return last_request_; }

 private:
  std::unique_ptr<http::StreamHandler> on_request(http::Stream& stream, http::Head&& head,
                                                  bool /*end*/) override {
    last_request_ = server_.loop_.now();
    observe::AdminRequest request{.method = std::string(head.method()),
                                  .target = std::string(head.target()),
                                  .host = std::string(head.authority()),
                                  .from_loopback = from_loopback_,
                                  .metrics_listener = metrics_listener_};
    head.for_each(
        [&](const http::Field& field) { request.headers.emplace_back(field.name, field.value); });
    auto slot = std::make_shared<http::Stream*>(&stream);
    server_.source_.make_report(observe::AdminSite::parts_for(request),
                                [&server = server_, slot, request](const observe::Report& report) {
                                  const observe::AdminResponse response =
                                      server.site_.respond(request, report, server.source_);
                                  if (*slot != nullptr) send(**slot, response);
                                });
    return std::make_unique<PendingReply>(slot);
  }

  void on_violation(http::Violation /*violation*/, std::string_view /*detail*/,
                    http::Stream* answer_on) override {
    if (answer_on == nullptr) return;
    request::send_reply(*answer_on, {400, "the admin port speaks plain HTTP/1.1"});
  }

  void on_closed() override { server_.loop_.dispose(server_.connections_.take(*this)); }

  AdminServer& server_;
  net::Transport transport_;
  std::unique_ptr<http::ServerConnection> connection_;
  TimePoint last_request_;
  bool from_loopback_;
  bool metrics_listener_;
};

AdminServer::AdminServer(net::Loop& loop, Source& source)
    : loop_(loop), source_(source), ticker_(loop, Callback::to<&AdminServer::tick>(this)) {
  ticker_.start(0s);
}

AdminServer::~AdminServer() = default;

void AdminServer::serve(Descriptor socket, const net::Address& peer, bool metrics_listener) {
  // The idlest makes room, so that nobody can lock a health check out.
  if (connections_.size() >= kMaxConnections) {
    Connection* idlest = &connections_.any();
    connections_.visit_each([&](Connection& client) {
      if (client.last_request() < idlest->last_request()) idlest = &client;
    });
    idlest->connection().close();
  }
  connections_.add(
      std::make_unique<Connection>(*this, std::move(socket), peer.is_loopback(), metrics_listener));
}

void AdminServer::drain() {
  connections_.visit_each([](Connection& client) { client.connection().drain(); });
}

void AdminServer::tick() {
  connections_.visit_each([](Connection& client) { client.connection().check_deadlines(); });
  if (loop_.now() + 500ms >= next_sample_) {
    next_sample_ = loop_.now() + observe::AdminSite::kSampleInterval;
    source_.make_report({.stats = true},
                        [this](const observe::Report& report) { site_.sample(report); });
  }
  ticker_.start(1s);
}

}  // namespace kubefront::server
