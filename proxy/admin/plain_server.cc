#include "proxy/admin/plain_server.h"

#include "proxy/request/local_reply.h"

namespace kubefront::admin {
namespace {

using StreamSlot = std::shared_ptr<http::Stream*>;

// Empties the slot if the client leaves before the response is ready.
class PendingReply final : public http::StreamHandler {
 public:
  explicit PendingReply(StreamSlot slot) : slot_(std::move(slot)) {}

  void on_failure(http::Failure /*failure*/) override { *slot_ = nullptr; }

 private:
  StreamSlot slot_;
};

void send(http::Stream& stream, const AdminResponse& response) {
  http::Head head;
  head.status = response.status;
  head.content_length = response.body.size();
  for (const auto& [name, value] : response.headers) head.add(name, value);
  stream.send_head(head, nullptr, false);
  stream.send_data(response.body);
  stream.send_end();
}

}  // namespace

class PlainServer::Connection final : public net::Disposable,
                                      public SetMember,
                                      private http::ServerConnection::Owner {
 public:
  Connection(PlainServer& server, Descriptor socket, Handler handler)
      : server_(server),
        handler_(std::move(handler)),
        transport_(server.loop_, std::move(socket), nullptr),
        connection_(http::make_server(server.loop_, transport_, server.limits_, *this)),
        last_request_(server.loop_.now()) {}

  http::ServerConnection& connection() { return *connection_; }
  TimePoint last_request() const { return last_request_; }

 private:
  std::unique_ptr<http::StreamHandler> on_request(http::Stream& stream, http::Head&& head,
                                                  bool /*end*/) override {
    last_request_ = server_.loop_.now();
    auto slot = std::make_shared<http::Stream*>(&stream);
    handler_(head, [slot](const AdminResponse& response) {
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

  PlainServer& server_;
  Handler handler_;
  net::Transport transport_;
  std::unique_ptr<http::ServerConnection> connection_;
  TimePoint last_request_;
};

PlainServer::PlainServer(net::Loop& loop, size_t url_bytes, size_t max_connections)
    : loop_(loop),
      limits_{.header_bytes = url_bytes + 32768,
              .url_bytes = url_bytes,
              .head_timeout = 10s,
              .idle_timeout = 2min},
      max_connections_(max_connections),
      ticker_(loop, Callback::to<&PlainServer::tick>(this)) {
  ticker_.start(1s);
}

PlainServer::~PlainServer() = default;

void PlainServer::serve(Descriptor socket, Handler handler) {
  // The idlest makes room, so that nobody can lock a health check out.
  if (connections_.size() >= max_connections_) {
    Connection* idlest = &connections_.any();
    connections_.visit_each([&](Connection& client) {
      if (client.last_request() < idlest->last_request()) idlest = &client;
    });
    idlest->connection().close();
  }
  connections_.add(std::make_unique<Connection>(*this, std::move(socket), std::move(handler)));
}

void PlainServer::drain() {
  connections_.visit_each([](Connection& client) { client.connection().drain(); });
}

void PlainServer::tick() {
  connections_.visit_each([](Connection& client) { client.connection().check_deadlines(); });
  ticker_.start(1s);
}

}  // namespace kubefront::admin
