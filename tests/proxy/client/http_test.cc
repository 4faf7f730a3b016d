#include "proxy/client/http.h"

#include <arpa/inet.h>
#include <gtest/gtest.h>

#include <array>
#include <future>

#include "proxy/base/descriptor.h"
#include "proxy/client/describe.h"

// TLS is tested against real apiservers, in tests/e2e/test_doctor.py.
namespace kubefront::client {
namespace {

using namespace std::chrono_literals;

class HttpTest : public testing::Test {
 protected:
  void SetUp() override {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    ASSERT_EQ(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    ASSERT_EQ(getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
    server_ = {.address = {"127.0.0.1", ntohs(address.sin_port)}, .security = Security::kPlain};
  }

  // Sends `request`, lets `serve` answer it, and returns what the client made of that.
  Reply exchange(const Request& request, const std::function<void(Descriptor&)>& serve) {
    listen(listener_.get(), 1);
    auto reply = std::async(std::launch::async,
                            [&] { return client::send(server_, request, stop_.get_token()); });
    Descriptor peer(accept(listener_.get(), nullptr, nullptr));
    std::array<char, 4096> bytes{};
    do {
      const ssize_t size = read(peer.get(), bytes.data(), bytes.size());
      if (size <= 0) break;
      received_.append(bytes.data(), static_cast<size_t>(size));
    } while (server_.security == Security::kPlain && !received_.ends_with("\r\n\r\n"));
    serve(peer);
    return reply.get();
  }

  static bool say(const Descriptor& peer, std::string_view text) {
    return ::send(peer.get(), text.data(), text.size(), MSG_NOSIGNAL) > 0;
  }

  Descriptor listener_{socket(AF_INET, SOCK_STREAM, 0)};
  Server server_;
  std::stop_source stop_;
  std::string received_;
};

TEST_F(HttpTest, SendsThePathAsItIsAndReadsAStatus) {
  server_.credentials.token = "secret";
  server_.path_prefix = "/gateway";
  const Reply reply = exchange({.path = "/a?b=c%3Dd,e"}, [](Descriptor& peer) {
    say(peer, "HTTP/1.1 403 No\r\nContent-Length: 21\r\nX-A: b\r\n\r\n{\"message\":\"no\\nway\"}");
  });
  EXPECT_TRUE(received_.starts_with("GET /gateway/a?b=c%3Dd,e HTTP/1.1\r\n")) << received_;
  EXPECT_NE(received_.find("\r\nauthorization: Bearer secret\r\n"), std::string::npos);
  EXPECT_EQ(reply.headers.at("x-a"), "b");
  EXPECT_EQ(describe_failure(reply), "HTTP 403: no way");
}

TEST_F(HttpTest, SaysWhyItCannotConnect) {
  const Reply reply = client::send(server_, {.path = "/"});
  EXPECT_EQ(reply.failure, Failure::kConnect);
  EXPECT_EQ(reply.problem, "connection refused");
}

TEST_F(HttpTest, TheDeadlineHoldsAgainstABodyWithoutEnd) {
  const Request request{
      .path = "/", .timeout = 200ms, .on_data = [](std::string_view) { return true; }};
  const Reply reply = exchange(request, [](Descriptor& peer) {
    say(peer, "HTTP/1.1 200 OK\r\n\r\n");
    for (int i = 0; i < 1000 && say(peer, "x"); ++i) std::this_thread::sleep_for(10ms);
  });
  EXPECT_EQ(reply.problem, "no answer within 0.2s");
}

TEST_F(HttpTest, StopEndsAHandshakeThatHangs) {
  server_.security = Security::kUnverifiedTls;
  const Reply reply =
      exchange({.path = "/", .timeout = 1h}, [this](Descriptor&) { stop_.request_stop(); });
  EXPECT_EQ(reply.failure, Failure::kHandshake);
}

TEST_F(HttpTest, SaysWhyAHandshakeFailed) {
  server_.security = Security::kUnverifiedTls;
  const Reply plain =
      exchange({.path = "/"}, [](Descriptor& peer) { say(peer, "HTTP/1.1 400 No\r\n\r\n"); });
  EXPECT_EQ(plain.failure, Failure::kHandshake);
  EXPECT_TRUE(plain.problem.starts_with("TLS: ")) << plain.problem;
  const Reply closed = exchange({.path = "/"}, [](Descriptor& peer) { peer.close(); });
  EXPECT_EQ(closed.failure, Failure::kHandshake);
  EXPECT_EQ(closed.problem, "the connection ended during the TLS handshake");
}

TEST_F(HttpTest, ReadsAReplyThatIsLargerThanTheConnectionsWindow) {
  const std::string body(size_t{1} << 20, 'x');
  const Reply reply = exchange({.method = "POST", .path = "/"}, [&](Descriptor& peer) {
    say(peer, "HTTP/1.1 200 OK\r\n\r\n" + body);
    peer.close();
  });
  EXPECT_NE(received_.find("\r\ncontent-length: 0\r\n"), std::string::npos) << received_;
  EXPECT_TRUE(reply.succeeded()) << reply.problem;
  EXPECT_EQ(reply.body.size(), body.size());
}

TEST_F(HttpTest, AReaderMayLeaveAStreamEarly) {
  std::string seen;
  const auto take_one_piece = [&](std::string_view data) {
    seen = data;
    return false;
  };
  const Reply reply = exchange({.path = "/", .on_data = take_one_piece}, [](Descriptor& peer) {
    say(peer, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n");
  });
  EXPECT_TRUE(reply.succeeded());
  EXPECT_EQ(seen, "hi");
}

TEST_F(HttpTest, RefusesAReplyThatIsCutOrTooLarge) {
  const auto serve = [](Descriptor& peer) {
    say(peer, "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n12345");
    peer.close();
  };
  EXPECT_EQ(exchange({.path = "/"}, serve).failure, Failure::kExchange);
  EXPECT_EQ(exchange({.path = "/", .max_reply_bytes = 4}, serve).problem,
            "the reply is over 4 bytes");
}

}  // namespace
}  // namespace kubefront::client
