#pragma once

#include <map>

#include "tests/fuzz/exchange/peer.h"

namespace kubefront::script {

// Names each request on its way through the proxy.
inline const std::string kRequestId = "x-request-id";
// The value of every field that a client may not set.
inline const std::string kForged = "forged";
// The name of the user's field after a reload.
inline const std::string kRenamedUserField = "x-user";

// Its token is its name.
inline const std::string kBlockedUser = "mallory";

// One connection of a client.
class Client final : public Peer {
 public:
  struct Request {
    std::string id;
    bool wants_bookmarks = false;
    bool follows_block = false;  // it was sent after kBlockedUser was blocked
    std::string response;        // its body so far, on HTTP/2
  };

  // `user` is empty unless it has a certificate that may be trusted.
  Client(bool http2, std::string ip, std::string user, bool has_token)
      : Peer(http2), ip_(std::move(ip)), user_(std::move(user)), has_token_(has_token) {
    if (!http2) return;
    send(NGHTTP2_CLIENT_MAGIC);
    send_frame(NGHTTP2_SETTINGS, 0, 0);
  }

  // A head with very many fields takes long to parse, so it uses `may_be_huge` up.
  void send_request(Step step, bool& may_be_huge, bool follows_block) {
    const Kind& kind = step.one_of(kKinds);
    const std::string target = fmt::format(fmt::runtime(kind.target), "/api/v1/namespaces/a");
    const uint32_t stream = static_cast<uint32_t>(requests_.size()) * 2 + 1;
    const std::string id = fmt::format("{}/{}", ip_, stream);
    requests_[stream] = {id, target.find("Bookmarks") != std::string::npos, follows_block};

    Fields fields{{":method", kind.method},
                  {":scheme", "https"},
                  {":path", target},
                  {"host", "kubernetes"},
                  {kRequestId, id}};
    if (has_token_) fields.emplace_back("authorization", "Bearer token");
    if (kind.body == Body::kUpgrade) {
      fields.insert(fields.end(), {{"connection", "Upgrade"}, {"upgrade", "websocket"}});
    }
    const bool has_body = kind.body == Body::kWhole || kind.body == Body::kOpen;
    if (has_body && !speaks_http2()) fields.emplace_back("transfer-encoding", "chunked");
    add_extra(step.choice<Extra>(), step, may_be_huge, fields);
    send_head(stream, fmt::format("{} {} HTTP/1.1", kind.method, target), fields, !has_body);
    if (has_body) send_body(stream, "{}", kind.body == Body::kWhole);
  }

  void continue_body(Step step) {
    constexpr std::array kSizes{0U, 1U, 300U, 20000U, 60000U};
    const uint32_t stream = pick_stream(step);
    const std::string bytes(step.one_of(kSizes), 'b');
    send_body(stream, bytes, step.below(2) == 0);
  }

  // Counts back from the latest.
  uint32_t pick_stream(Step& step) const {
    const size_t count = std::max<size_t>(requests_.size(), 1);
    return static_cast<uint32_t>(count - step.below(count)) * 2 - 1;
  }

  const std::string& ip() const { return ip_; }
  const std::string& user() const { return user_; }
  const std::map<uint32_t, Request>& requests() const { return requests_; }

 private:
  enum class Body { kNone, kWhole, kOpen, kUpgrade };
  struct Kind {
    const char* method;
    const char* target;
    Body body = Body::kNone;
  };
  static constexpr std::array<Kind, 19> kKinds{{
      {"GET", "{}/pods", Body::kNone},
      {"POST", "{}/pods", Body::kWhole},
      {"GET", "{}/pods?watch=1&resourceVersion=1", Body::kNone},
      {"GET", "{}/pods/a/exec", Body::kUpgrade},
      {"PUT", "{}/serviceaccounts/a", Body::kOpen},
      {"GET", "{}/pods?watch=1&resourceVersion=1&allowWatchBookmarks=true&timeoutSeconds=20",
       Body::kNone},
      {"GET", "{}/pods?watch=1", Body::kNone},
      {"GET", "{}/pods?watch=1&resourceVersion=1", Body::kOpen},
      {"GET", "{}/pods?watch=1&resourceVersion=1", Body::kUpgrade},
      {"DELETE", "{}/pods/a", Body::kNone},
      {"HEAD", "{}/pods", Body::kNone},
      {"GET", "{}/pods/a/proxy/", Body::kNone},
      {"GET", "{}/pods/a/log", Body::kNone},
      {"GET", "{}/%zz", Body::kNone},
      {"OPTIONS", "*", Body::kNone},
      {"CONNECT", "{}", Body::kNone},
      // These may be shared, and queued.
      {"GET",
       "/api/v1/services?watch=1&resourceVersion=1&allowWatchBookmarks=true&timeoutSeconds=300",
       Body::kNone},
      {"GET", "/api/v1/services?watch=1&resourceVersion=1&timeoutSeconds=20", Body::kNone},
      {"GET", "/api/v1/services", Body::kNone},
  }};

  enum class Extra {
    kNone,
    kTable,
    kForgery,
    kLarge,
    kExpect,
    kLength,
    kAny,
    kMany,
    kToken,
    kCount
  };

  static void add_extra(Extra extra, Step& step, bool& may_be_huge, Fields& fields) {
    switch (extra) {
      case Extra::kTable:
        fields.emplace_back("accept", "application/json;as=Table;v=v1;g=meta.k8s.io");
        break;
      case Extra::kForgery:
        for (const char* name : {"x-remote-user", "x_remote_user", "x-remote-group", "x-real-ip",
                                 "x-remote-extra-a", "x-forwarded-for"}) {
          fields.emplace_back(name, kForged);
        }
        fields.emplace_back(kRenamedUserField, kForged);
        break;
      case Extra::kLarge: fields.emplace_back("large", std::string(20000, 'l')); break;
      case Extra::kExpect: fields.emplace_back("expect", "100-continue"); break;
      case Extra::kLength: fields.emplace_back("content-length", "2"); break;
      case Extra::kAny: fields.emplace_back(step.rest(), kForged); break;
      case Extra::kMany:
        if (std::exchange(may_be_huge, false)) fields.resize(34000, {"a", "b"});
        break;
      case Extra::kToken: {
        const std::array<std::string, 4> tokens{
            kBlockedUser, "new-" + fields[4].second, "carol",
            "e30.eyJzdWIiOiJzeXN0ZW06c2VydmljZWFjY291bnQ6YTpiIn0." +
                std::to_string(fields[4].second.size())};
        std::erase_if(fields, [](const auto& field) { return field.first == "authorization"; });
        fields.emplace_back("authorization", "bearer " + step.one_of(tokens));
        break;
      }
      default: break;
    }
  }

  void on_input() override {
    if (!speaks_http2()) return input_.clear();
    while (const std::optional<Frame> frame = read_frame()) {
      const auto found = requests_.find(frame->stream);
      if (frame->type == NGHTTP2_DATA && found != requests_.end()) {
        found->second.response += frame->payload;
      }
    }
  }

  std::string ip_;
  std::string user_;
  bool has_token_;
  std::map<uint32_t, Request> requests_;
};

}  // namespace kubefront::script
