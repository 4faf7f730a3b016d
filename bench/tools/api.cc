#include "bench/tools/api.h"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <ctime>

namespace kubefront::bench {
namespace {

using payloads::Encoding;
using payloads::kJsonType;

constexpr Seconds kChangeTick{0.001};
constexpr Seconds kBookmarkTick{0.01};
constexpr Seconds kBookmarkInterval{60};
constexpr std::string_view kProtobufStream = "application/vnd.kubernetes.protobuf;stream=watch";
constexpr std::string_view kVersion =
    R"({"major":"1","minor":"34","emulationMajor":"1","emulationMinor":"34",)"
    R"("gitVersion":"v1.34.3"})";
constexpr size_t kAccountDigits = 5;

class Review : public Reply {
 public:
  explicit Review(std::string_view account)
      : Review(std::make_unique<std::string>(body(account))) {}

 private:
  explicit Review(std::unique_ptr<std::string> text)
      : Reply("201 Created", kJsonType, *text), text_(std::move(text)) {}

  static std::string body(std::string_view account) {
    return fmt::format(
        R"({{"status":{{"userInfo":{{"username":"system:serviceaccount:default:pod-{}","groups":[)"
        R"("system:serviceaccounts","system:serviceaccounts:default","system:authenticated"]}}}}}})",
        account);
  }

  std::unique_ptr<std::string> text_;
};

std::string_view parameter(std::string_view target, std::string_view name) {
  for (size_t start = target.find('?'); start != std::string_view::npos;) {
    const size_t end = target.find('&', ++start);
    const std::string_view pair = target.substr(start, end - start);
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('=')) {
      return pair.substr(name.size() + 1);
    }
    start = end;
  }
  return {};
}

std::unique_ptr<Reply> plain(std::string_view status, std::string_view text) {
  return std::make_unique<Reply>(status, "text/plain; charset=utf-8", text);
}

// Like the NodeRestriction plugin, this catches a proxy that mixes up identities.
std::unique_ptr<Reply> renew_lease(const Request& request, std::string_view node) {
  if (!request.remote_user.empty() && request.remote_user != fmt::format("system:node:{}", node)) {
    return plain("403 Forbidden", "the lease belongs to another node");
  }
  if (request.body_bytes != payloads::lease().size()) return plain("400 Bad Request", "cut short");
  return std::make_unique<Reply>("200 OK", payloads::kProtobufType, payloads::lease());
}

}  // namespace

void Request::add_header(std::string_view name, std::string_view value) {
  if (name == ":path") target = value;
  if (name == "x-remote-user") remote_user = value;
  if (name == "authorization") {
    has_credential = true;
    account = value.substr(value.size() - std::min(value.size(), kAccountDigits));
  }
  if (name == "accept") wants_protobuf = value.starts_with(payloads::kProtobufType);
}

Reply::Reply(std::string_view status, std::string_view type, std::string_view body)
    : status_(status), type_(type), rest_(body), length_(body.size()) {}

Reply::Headers Reply::headers() const {
  static uint64_t serial = 0;
  static std::time_t dated = 0;
  static std::string audit_id;
  static std::string date;
  static std::string length;
  audit_id =
      fmt::format("{:08x}-7d1e-4b6a-8c35-{:012x}", serial * 2654435761U % (1ULL << 32U), serial);
  ++serial;
  if (const std::time_t now = std::time(nullptr); std::exchange(dated, now) != now) {
    date = fmt::format("{:%a, %d %b %Y %T} GMT", fmt::gmtime(now));
  }
  Headers headers{{"audit-id", audit_id},
                  {"cache-control", "no-cache, private"},
                  {"content-type", type_},
                  {"x-kubernetes-pf-flowschema-uid", "0c5b7e52-91af-4f0d-b3c8-6a2d14e9f7b0"},
                  {"x-kubernetes-pf-prioritylevel-uid", "d84f3a17-2c6e-48b9-a5d0-7e91b6c03f24"},
                  {"date", date}};
  length = std::to_string(length_);
  if (has_length()) headers.emplace_back("content-length", length);
  return headers;
}

std::string_view Reply::take(size_t most) {
  const std::string_view piece = rest_.substr(0, most);
  rest_.remove_prefix(piece.size());
  return piece;
}

class Api::Watch : public Reply {
 public:
  Watch(Api& api, const Request& request, uint64_t revision, std::function<void()> wake)
      : Reply("200 OK", request.wants_protobuf ? kProtobufStream : kJsonType, {}),
        api_(api),
        id_(++api.next_watch_),
        encoding_(request.wants_protobuf ? Encoding::kProtobuf : Encoding::kJson),
        wants_bookmarks_(parameter(request.target, "allowWatchBookmarks") == "true"),
        sent_(revision),
        due_(api.revision_),
        wake_(std::move(wake)) {
    api_.watches_[id_] = this;
  }
  ~Watch() override { api_.watches_.erase(id_); }

  void catch_up() {
    due_ = api_.revision_;
    wake_();
  }

  void bookmark() {
    bookmark_due_ = wants_bookmarks_;
    wake_();
  }

  std::string_view take(size_t most) override {
    if (drained() && sent_ < due_) refill(payloads::change(encoding_, ++sent_));
    if (drained() && std::exchange(bookmark_due_, false)) {
      refill(payloads::bookmark(encoding_, sent_));
    }
    return Reply::take(most);
  }

 private:
  bool endless() const override { return true; }

  Api& api_;
  uint64_t id_;
  Encoding encoding_;
  bool wants_bookmarks_;
  bool bookmark_due_ = false;
  uint64_t sent_;
  uint64_t due_;
  std::function<void()> wake_;
};

Api::Api(bool bookmarks)
    : change_timer_(-1, EV_PERSIST, [this] { deliver_changes(); }),
      bookmark_timer_(-1, EV_PERSIST, [this] { deliver_bookmarks(); }) {
  if (bookmarks) bookmark_timer_.arm(kBookmarkTick);
}

std::unique_ptr<Reply> Api::respond(const Request& request, std::function<void()> wake) {
  const std::string_view path =
      std::string_view{request.target}.substr(0, request.target.find('?'));
  if (path == "/readyz") return plain("200 OK", "ok");
  if (path == "/version") return std::make_unique<Reply>("200 OK", kJsonType, kVersion);
  if (path.ends_with("/selfsubjectreviews")) {
    ++reviews_;
    return std::make_unique<Review>(request.account);
  }
  ++requests_;
  if (!request.has_credential) return plain("401 Unauthorized", "no credential");
  if (parameter(request.target, "watch") == "true") return watch(request, std::move(wake));
  if (path.starts_with("/apis/coordination.k8s.io/")) {
    return renew_lease(request, path.substr(path.rfind('/') + 1));
  }
  const bool list = path.ends_with("/configmaps");
  return std::make_unique<Reply>("200 OK", kJsonType,
                                 list ? payloads::large_list() : payloads::small_object());
}

std::unique_ptr<Reply> Api::watch(const Request& request, std::function<void()> wake) {
  const std::string_view version = parameter(request.target, "resourceVersion");
  uint64_t revision = 0;
  std::from_chars(version.data(), version.data() + version.size(), revision);
  if (revision < payloads::kFirstRevision) return plain("400 Bad Request", "bad resourceVersion");
  return std::make_unique<Watch>(*this, request, revision, std::move(wake));
}

void Api::publish(Seconds spread) {
  require(reached_ == audience_.size(), "publish before the last change has reached every watch");
  begin_change();
  deliver(audience_.size(), spread);
}

void Api::trickle(size_t events) {
  constexpr double kEventsPerSecond = 20000;
  deliver(events, Seconds(static_cast<double>(events) / kEventsPerSecond));
}

void Api::begin_change() {
  ++revision_;
  audience_.clear();
  for (const auto& entry : watches_) audience_.push_back(entry.first);
  std::shuffle(audience_.begin(), audience_.end(), random_);
  reached_ = 0;
}

void Api::deliver(size_t events, Seconds spread) {
  ordered_ = events;
  delivered_ = 0;
  ordered_at_ = Clock::now();
  spread_ = std::max(spread, kChangeTick);
  change_timer_.arm(kChangeTick);
}

void Api::deliver_changes() {
  const double share = std::min(1.0, (Clock::now() - ordered_at_) / spread_);
  for (; delivered_ < static_cast<size_t>(share * static_cast<double>(ordered_)); ++delivered_) {
    if (reached_ == audience_.size()) begin_change();
    const auto found = watches_.find(audience_.at(reached_++));
    if (found != watches_.end()) found->second->catch_up();
  }
  if (delivered_ == ordered_) change_timer_.disarm();
}

// Each watch gets one a minute, as from an apiserver.
void Api::deliver_bookmarks() {
  bookmarks_due_ += static_cast<double>(watches_.size()) * (kBookmarkTick / kBookmarkInterval);
  while (bookmarks_due_ >= 1) {
    auto next = watches_.upper_bound(last_bookmarked_);
    if (next == watches_.end()) next = watches_.begin();
    last_bookmarked_ = next->first;
    next->second->bookmark();
    bookmarks_due_ -= 1;
  }
}

std::string Api::stats() const {
  return fmt::format(R"({{"requests":{},"bytes":{},"watches":{},"reviews":{}}})", requests_, bytes_,
                     watches_.size(), reviews_);
}

}  // namespace kubefront::bench
