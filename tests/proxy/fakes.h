#pragma once

#include <cerrno>
#include <deque>
#include <functional>
#include <map>

#include "proxy/upstream/connector.h"

// A clock, streams and backends that exist only in memory.
namespace kubefront::fake {

// A loop whose time moves only when the test says so.
class Clock {
 public:
  net::Loop& loop() { return loop_; }
  TimePoint now() const { return now_; }

  // Runs what is due without a wait of any length.
  void settle() {
    for (int i = 0; i < 4; ++i) turn_after(1us);
  }
  void advance(Duration duration) {
    for (; duration > 0s; duration -= 10ms) turn_after(std::min<Duration>(duration, 10ms));
    settle();
  }
  // As if the process had been stopped.
  void turn_after(Duration duration) {
    now_ += duration;
    loop_.post([] {});
    loop_.run_one_turn();
  }

 private:
  TimePoint now_{1h};
  net::Loop loop_{[this] { return now_; }};
};

// Keeps what the proxy sends on it.
struct Stream : http::Stream {
  virtual ~Stream() = default;

  void send_head(const http::Head& sent, const http::Head* more, bool end) override {
    head = sent;
    if (more != nullptr) more->for_each([&](const http::Field& field) { head->add(field); });
    ended = end;
  }
  void send_data(std::string_view bytes) override { body += bytes; }
  void send_data(ByteQueue& bytes) override {
    bytes.for_each_piece([&](std::string_view piece) { body += piece; });
    bytes.clear();
  }
  void send_end() override { ended = true; }
  void reset() override {
    was_reset = true;
    handler = nullptr;
  }
  void set_handler(http::StreamHandler& next) override { handler = &next; }
  size_t queued() const override { return unread; }
  void grant(size_t bytes) override { granted += bytes; }
  bool peer_is_leaving() const override { return goaway; }

  int status() const { return head ? head->status : 0; }
  std::string target() const { return std::string(head->target()); }
  // All values of a field, joined by commas.
  std::string field(std::string_view name) const {
    std::string values;
    head->for_each([&](const http::Field& each) {
      if (each.name == name) values.append(values.empty() ? "" : ",").append(each.value);
    });
    return values;
  }

  // What a backend does.
  void answer(int code, const std::map<std::string, std::string>& fields = {}) const {
    http::Head response;
    response.status = code;
    for (const auto& [name, value] : fields) response.add(name, value);
    handler->on_head(response, false);
  }
  void write(std::string_view bytes) const { handler->on_data(bytes); }
  void finish() { std::exchange(handler, nullptr)->on_end(); }
  void fail(http::Failure failure = http::Failure::kLost) {
    std::exchange(handler, nullptr)->on_failure(failure);
  }
  void respond(int code, std::string_view text = "{}",
               const std::map<std::string, std::string>& fields = {}) {
    answer(code, fields);
    write(text);
    finish();
  }

  http::StreamHandler* handler = nullptr;
  std::optional<http::Head> head;
  std::string body;
  size_t unread = 0;
  size_t granted = 0;
  bool ended = false;
  bool was_reset = false;
  bool goaway = false;
  // Of a stream to a backend.
  size_t backend = 0;
  bool multiplexed = false;
  upstream::Credential credential{};
};

// Backend N is 127.0.0.1:N+1.
class Network final : public upstream::Connector {
 public:
  enum class Mode { kUp, kRefusing, kFrozen };

  using Connector::Connector;

  static net::Address address_of(size_t backend) {
    return net::Address({"127.0.0.1", static_cast<uint16_t>(backend + 1)});
  }

  std::unique_ptr<upstream::Dial> dial(const upstream::Backend& backend,
                                       upstream::Credential credential, bool offer_http2,
                                       upstream::Dial::Handler& handler) override {
    ++dials;
    return std::make_unique<Connection>(*this, backend.address().port() - 1, credential,
                                        offer_http2, handler);
  }

  // A backend that thaws or comes back then does what it has been asked.
  void set_mode(size_t backend, Mode mode) {
    modes_[backend] = mode;
    for (Connection& connection : connections_) connection.wake();
  }
  void kill(size_t backend) {
    set_mode(backend, Mode::kRefusing);
    visit_each(connections_, [&](Connection& connection) {
      if (connection.backend() == backend && connection.is_connected()) connection.close("killed");
    });
  }
  size_t open_connections() const { return connections_.size(); }

  std::deque<Stream> calls;  // every request, in order
  // If set, it is given each request on the next turn, unless that backend is frozen.
  std::function<void(Stream&)> serve;
  size_t stream_limit = 100;
  size_t dials = 0;

 private:
  class Connection final : public upstream::Dial, public ListHook<Connection> {
   public:
    Connection(Network& network, size_t backend, upstream::Credential credential, bool http2,
               Handler& handler)
        : network_(network),
          backend_(backend),
          credential_(credential),
          http2_(http2),
          handler_(handler) {
      network.connections_.push_back(*this);
      wake();
    }

    size_t backend() const { return backend_; }
    bool is_connected() const { return connected_; }
    void wake() { network_.loop().defer_to_next_turn(work_); }
    void cancel() override {
      unlink();
      work_.unlink();
    }
    void close(std::string_view reason) {
      if (!is_linked()) return;
      cancel();
      handler_.on_closed(reason);
      for (Stream* stream : streams_) {
        if (stream->handler != nullptr) stream->fail();
      }
    }

   private:
    struct Http final : http::ClientConnection {
      explicit Http(Connection& owner) : self(owner) {}

      bool multiplexed() const override { return self.http2_; }
      size_t spare_streams() override {
        if (self.retired_ || !self.is_linked()) return 0;
        return (self.http2_ ? self.network_.stream_limit : 1) - open_streams();
      }
      size_t open_streams() const override {
        return static_cast<size_t>(std::ranges::count_if(
            self.streams_, [](const Stream* each) { return each->handler != nullptr; }));
      }
      http::Stream& open_stream(http::StreamHandler& handler) override {
        Stream& call = self.network_.calls.emplace_back();
        call.handler = &handler;
        call.backend = self.backend_;
        call.multiplexed = self.http2_;
        call.credential = self.credential_;
        self.streams_.push_back(&call);
        self.wake();
        return call;
      }
      void retire() override {
        self.retired_ = true;
        if (open_streams() == 0) close("retired");
      }
      void close(std::string_view reason) override { self.close(reason); }
      void ping() override {
        self.pinged_ = true;
        self.wake();
      }

      Connection& self;
    };

    void work() {
      const Mode mode = network_.modes_[backend_];
      if (mode == Mode::kFrozen) return;
      if (mode == Mode::kRefusing) return handler_.on_dial_failed(ECONNREFUSED, "refused");
      if (!std::exchange(connected_, true)) handler_.on_connected(http_);
      if (std::exchange(pinged_, false)) handler_.on_heard();
      for (; network_.serve && served_ < streams_.size(); ++served_) {
        if (streams_[served_]->handler != nullptr) network_.serve(*streams_[served_]);
      }
      if (is_linked()) handler_.on_capacity();
    }

    Network& network_;
    size_t backend_;
    upstream::Credential credential_;
    bool http2_;
    Handler& handler_;
    Http http_{*this};
    net::Task work_{Callback::to<&Connection::work>(this)};
    std::vector<Stream*> streams_;
    size_t served_ = 0;
    bool connected_ = false;
    bool retired_ = false;
    bool pinged_ = false;
  };

  std::map<size_t, Mode> modes_;
  IntrusiveList<Connection> connections_;
};

}  // namespace kubefront::fake
