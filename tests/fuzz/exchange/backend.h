#pragma once

#include <deque>

#include "proxy/http/h1_body.h"
#include "proxy/upstream/connector.h"
#include "tests/fuzz/exchange/peer.h"

namespace kubefront::script {

class BackendConnection;

// A request as a backend has received it, and what the backend has done with it.
struct Call {
  std::vector<std::string> values(std::string_view name) const {
    std::vector<std::string> found;
    for (const auto& field : fields) {
      if (field.first == name) found.push_back(field.second);
    }
    return found;
  }
  std::string value(std::string_view name) const {
    const std::vector<std::string> found = values(name);
    return found.empty() ? "" : found.front();
  }
  bool target_has(std::string_view text) const { return target.find(text) != std::string::npos; }
  // Of its token.
  std::string owner() const {
    const std::string token = value("authorization");
    if (token.find("e30.") != std::string::npos) return "system:serviceaccount:a:b";
    return token.substr(token.find(' ') + 1);
  }
  // A pod answers it.
  bool is_proxied() const { return target_has("/a/exec") || target_has("/a/proxy/"); }

  BackendConnection& connection;
  uint32_t stream = 0;
  Fields fields;
  std::string target;
  bool is_plain_read = false;  // with no body and no upgrade
  bool open = true;
  bool has_head = false;
  bool refused = false;   // the backend has said that it did not run it
  bool is_watch = false;  // its head is that of a stream of JSON events
  bool garbled = false;   // its events, if any, have other bytes among them
  size_t version = 1;     // of the last event
  std::string rest_of_event;
};

// A backend's end of one connection. It answers only when the script says so.
class BackendConnection final : public Peer {
 public:
  BackendConnection(bool http2, size_t backend, upstream::Credential credential,
                    std::deque<Call>& calls)
      : Peer(http2), backend_(backend), credential_(credential), calls_(calls) {
    if (!http2) return;
    nghttp2_hd_inflater* made = nullptr;
    nghttp2_hd_inflate_new(&made);
    inflater_.reset(made);
    send_setting(NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, 100);
  }

  enum class Answer {
    kStream,
    kWhole,
    kUpgrade,
    kShuttingDown,
    kThrottled,
    kUnauthorized,
    kGone,
    kFailed,
    kEmpty,
    kEarlyHints,
    kUnknownType,
    kShortOfLength,
    kOwner,  // of its token, as a SelfSubjectReview says it
    kForbidden,
    kCount
  };

  void answer(Call& call, Answer answer) {
    const Fields json{{"content-type", "application/json"}};
    const bool is_first = !call.has_head;
    switch (answer) {
      case Answer::kStream: call.is_watch = is_first; return respond(call, 200, json);
      case Answer::kWhole: return respond(call, 200, json, "{}\n");
      case Answer::kUpgrade:
        return respond(call, 101, {{"connection", "Upgrade"}, {"upgrade", "websocket"}});
      case Answer::kShuttingDown:
        call.refused = is_first && !call.is_proxied();
        return respond(call, 429, {{"retry-after", "5"}},
                       "The apiserver is shutting down, please try again later.\n");
      case Answer::kThrottled: return respond(call, 429, {{"retry-after", "1"}});
      case Answer::kUnauthorized:
        call.refused = is_first && !call.target_has("/a/proxy/");
        return respond(call, 401, json, "{}\n");
      case Answer::kGone: return respond(call, 410, json, "{}\n");
      case Answer::kFailed: return respond(call, 500, json, "{}\n");
      case Answer::kEmpty: return respond(call, 200, {{"content-length", "0"}}, "");
      case Answer::kEarlyHints: return respond(call, 103, {});
      case Answer::kUnknownType: return respond(call, 200, {{"content-type", "text/plain"}});
      case Answer::kOwner:
        return respond(call, 201, json,
                       fmt::format(R"({{"status":{{"userInfo":{{"username":"{}",)"
                                   R"("groups":["system:serviceaccounts"]}}}}}})",
                                   call.owner()));
      case Answer::kForbidden:
        return respond(
            call, 403, json,
            fmt::format(R"({{"message":"forbidden: User \"{}\" cannot get"}})", call.owner()));
      default: return respond(call, 200, {{"content-length", "100"}});
    }
  }

  enum class Event { kModified, kBookmark, kTooOld, kError, kLarge, kOversized, kCount };

  // First finishes an event that was cut. Of a new one it sends `eighths`, or with 0 all.
  void send_event(Call& call, Event event, size_t eighths) {
    if (!call.has_head) answer(call, Answer::kStream);
    if (!call.rest_of_event.empty()) {
      return send_body(call.stream, std::exchange(call.rest_of_event, {}), false);
    }
    const std::string text = next_event(call, event);
    const size_t cut = eighths == 0 ? text.size() : text.size() * eighths / 8;
    call.rest_of_event = text.substr(cut);
    send_body(call.stream, text.substr(0, cut), false);
  }

  void send_data(Call& call, size_t size) {
    call.garbled = true;
    send_body(call.stream, std::string(size, 'd'), false);
  }

  void finish(Call& call) {
    if (!call.has_head) return answer(call, Answer::kWhole);
    call.open = false;
    send_body(call.stream, "", true);
  }

  void reset(Call& call, uint32_t code) {
    call.open = false;
    call.refused = speaks_http2() && code == NGHTTP2_REFUSED_STREAM && !call.has_head;
    send_reset(call.stream, code);
  }

  // It will run no later stream.
  void go_away(uint32_t last_stream) {
    if (!speaks_http2()) return close();
    last_stream_ = std::min(last_stream_, last_stream);
    send_frame(NGHTTP2_GOAWAY, 0, 0, big_endian(last_stream_) + big_endian(NGHTTP2_NO_ERROR));
    for (Call& call : calls_) {
      if (&call.connection != this || !call.open || call.stream <= last_stream_) continue;
      call.open = false;
      call.refused = !call.has_head;
    }
  }

  size_t backend() const { return backend_; }
  upstream::Credential credential() const { return credential_; }

 private:
  // Go's limit, as it counts: 32 bytes for each field besides its text.
  static constexpr size_t kMaxHeaderList = (1 << 20) + 320;

  void respond(Call& call, int status, Fields fields, std::optional<std::string_view> body = {}) {
    const bool has_length = !fields.empty() && fields.front().first == "content-length";
    if (call.has_head || has_length) call.garbled = true;
    fields.insert(fields.begin(), {":status", std::to_string(status)});
    if (!speaks_http2() && status >= 200 && !has_length) {
      fields.emplace_back("transfer-encoding", "chunked");
    }
    send_head(call.stream, fmt::format("HTTP/1.1 {} Status", status), fields, body == "");
    if (status != 103) call.has_head = true;
    if (body) call.open = false;
    if (body && !body->empty()) send_body(call.stream, *body, true);
  }

  static std::string next_event(Call& call, Event event) {
    if (event == Event::kTooOld || event == Event::kError) {
      return fmt::format(R"({{"type":"ERROR","object":{{"code":{}}}}})"
                         "\n",
                         event == Event::kTooOld ? 410 : 500);
    }
    const bool bookmark =
        event == Event::kBookmark && call.is_watch && call.target_has("allowWatchBookmarks=true");
    const size_t padding = event == Event::kLarge ? 1500 : event == Event::kOversized ? 9000 : 0;
    if (!bookmark) ++call.version;
    return fmt::format(R"({{"type":"{}","object":{{"metadata":{{"resourceVersion":"{}"}}}}}}{})"
                       "\n",
                       bookmark ? "BOOKMARK" : "MODIFIED", call.version, std::string(padding, ' '));
  }

  void on_input() override {
    if (!speaks_http2()) return read_http1();
    if (!greeted_ && input_.size() < NGHTTP2_CLIENT_MAGIC_LEN) return;
    if (!std::exchange(greeted_, true)) input_.erase(0, NGHTTP2_CLIENT_MAGIC_LEN);
    while (const std::optional<Frame> frame = read_frame()) on_frame(*frame);
  }

  // Each requirement here is a connection error to an apiserver, which all clients would feel.
  void on_frame(const Frame& frame) {
    require(frame.payload.size() <= kMaxFrame || broke_rules(), "frames are within the limit");
    require((frame.type == NGHTTP2_CONTINUATION) == (head_.has_value()), "a head is not split");
    if (frame.type == NGHTTP2_HEADERS) {
      require(frame.stream > highest_stream_ && frame.stream % 2 == 1, "stream numbers ascend");
      highest_stream_ = frame.stream;
      head_ = frame;
    } else if (frame.type == NGHTTP2_CONTINUATION) {
      head_->payload += frame.payload;
    }
    require(frame.stream <= highest_stream_ || broke_rules(), "no frame is for an idle stream");
    if (head_ && (frame.flags & NGHTTP2_FLAG_END_HEADERS) != 0) {
      add_call(frame.stream, decode(head_->payload), (head_->flags & NGHTTP2_FLAG_END_STREAM) != 0);
      head_.reset();
    }
    if (frame.type != NGHTTP2_RST_STREAM) return;
    for (Call& call : calls_) {
      if (&call.connection == this && call.stream == frame.stream) call.open = false;
    }
  }

  Fields decode(std::string_view block) {
    Fields fields;
    size_t list_size = 0;
    for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
      nghttp2_nv field{};
      flags = 0;
      const ssize_t used =
          nghttp2_hd_inflate_hd2(inflater_.get(), &field, &flags,
                                 reinterpret_cast<const uint8_t*>(block.data()), block.size(), 1);
      require(used >= 0, "a head can be decoded");
      block.remove_prefix(static_cast<size_t>(used));
      if ((flags & NGHTTP2_HD_INFLATE_EMIT) == 0) continue;
      fields.emplace_back(std::string(field.name, field.name + field.namelen),
                          std::string(field.value, field.value + field.valuelen));
      list_size += field.namelen + field.valuelen + 32;
    }
    nghttp2_hd_inflate_end_headers(inflater_.get());
    require(list_size <= kMaxHeaderList, "a head is within the apiserver's limit");
    return fields;
  }

  void read_http1() {
    std::string_view unread = input_;
    while (!unread.empty() && !upgraded_) {
      if (body_) {
        std::string_view data;
        const http::H1BodyReader::Result result = body_->read(unread, data);
        require(result != http::H1BodyReader::Result::kMalformed, "a body is framed");
        if (result == http::H1BodyReader::Result::kEnd) body_.reset();
        continue;
      }
      http::H1Head request;
      const auto result = head_reader_.read(unread, kMaxHeaderList, kMaxHeaderList, request);
      if (result == http::H1HeadReader::Result::kIncomplete) break;
      if (result == http::H1HeadReader::Result::kRefused) return close();
      add_http1_call(request);
    }
    input_.erase(0, upgraded_ ? input_.size() : input_.size() - unread.size());
  }

  void add_http1_call(const http::H1Head& request) {
    const http::Head& head = request.head;
    Fields fields{{":method", std::string(head.method())}, {":path", std::string(head.target())}};
    head.for_each([&](const http::Field& field) { fields.emplace_back(field.name, field.value); });
    const uint64_t length = head.content_length.value_or(0);
    if (request.chunked || length > 0) {
      body_.emplace(request.chunked ? http::Framing::kChunked : http::Framing::kLength, length);
    }
    upgraded_ = head.upgrade;
    // The proxy has taken something for the end of the last response.
    for (Call& call : calls_) {
      if (&call.connection == this) call.open = false;
    }
    add_call(0, std::move(fields), !body_ && !upgraded_);
  }

  void add_call(uint32_t stream, Fields fields, bool is_whole) {
    Call& call = calls_.emplace_back(Call{*this, stream, std::move(fields)});
    call.target = call.value(":path");
    const std::string method = call.value(":method");
    call.is_plain_read = is_whole && (method == "GET" || method == "HEAD");
    call.refused = stream > last_stream_;
    call.open = !call.refused;
    constexpr std::string_view kVersion = "resourceVersion=";
    if (const size_t at = call.target.find(kVersion); at != std::string::npos) {
      call.version = std::strtoul(call.target.c_str() + at + kVersion.size(), nullptr, 10);
    }
  }

  size_t backend_;
  upstream::Credential credential_;
  std::deque<Call>& calls_;

  tls::Handle<nghttp2_hd_inflater, nghttp2_hd_inflate_del> inflater_;
  std::optional<Frame> head_;  // until its last CONTINUATION
  uint32_t highest_stream_ = 0;
  uint32_t last_stream_ = INT32_MAX;
  bool greeted_ = false;

  http::H1HeadReader head_reader_{http::H1HeadReader::Kind::kRequest};
  std::optional<http::H1BodyReader> body_;
  bool upgraded_ = false;
};

}  // namespace kubefront::script
