#include "bench/tools/node.h"

#include <fmt/format.h>
#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <optional>
#include <unordered_map>
#include <utility>

#include "bench/tools/go_hpack.h"

namespace kubefront::bench {
namespace {

constexpr std::string_view kUserAgent = "kubelet/v1.34.3 (linux/amd64) kubernetes/df11db1";
constexpr std::string_view kObjectPath = "/api/v1/namespaces/default/configmaps/settings";
constexpr std::string_view kLeases =
    "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

tls::BioPtr open_file(const std::string& path) {
  tls::BioPtr file(BIO_new_file(path.c_str(), "r"));
  require(file != nullptr, "open " + path);
  return file;
}

void add_name(X509* certificate, const char* attribute, const std::string& value) {
  X509_NAME_add_entry_by_txt(X509_get_subject_name(certificate), attribute, MBSTRING_UTF8,
                             reinterpret_cast<const uint8_t*>(value.c_str()), -1, -1, 0);
}

}  // namespace

Credential Credential::load(const std::string& certificate_file, const std::string& key_file) {
  Credential loaded;
  loaded.certificate.reset(
      PEM_read_bio_X509(open_file(certificate_file).get(), nullptr, nullptr, nullptr));
  loaded.key.reset(PEM_read_bio_PrivateKey(open_file(key_file).get(), nullptr, nullptr, nullptr));
  require(loaded.certificate && loaded.key, "read " + certificate_file + " and its key");
  return loaded;
}

Credential Credential::issue_for_node(const std::string& name) const {
  constexpr long kDay = 86400;
  Credential issued{tls::CertificatePtr(X509_new()), tls::KeyPtr(EVP_EC_gen("P-256"))};
  X509* leaf = issued.certificate.get();
  X509_set_version(leaf, X509_VERSION_3);
  ASN1_INTEGER_set_uint64(X509_get_serialNumber(leaf), std::hash<std::string>{}(name));
  X509_gmtime_adj(X509_getm_notBefore(leaf), -kDay);
  X509_gmtime_adj(X509_getm_notAfter(leaf), kDay);
  add_name(leaf, "O", "system:nodes");
  add_name(leaf, "CN", "system:node:" + name);
  X509_set_issuer_name(leaf, X509_get_subject_name(certificate.get()));
  X509_set_pubkey(leaf, issued.key.get());
  for (const auto& [id, value] : {std::pair{NID_key_usage, "critical,digitalSignature"},
                                  std::pair{NID_ext_key_usage, "clientAuth"},
                                  std::pair{NID_basic_constraints, "critical,CA:FALSE"}}) {
    const tls::Handle<X509_EXTENSION, X509_EXTENSION_free> extension(
        X509V3_EXT_conf_nid(nullptr, nullptr, id, value));
    X509_add_ext(leaf, extension.get(), -1);
  }
  require(X509_sign(leaf, key.get(), EVP_sha256()) > 0, "sign a node's certificate");
  return issued;
}

Credential Credential::for_pod(size_t number) {
  // Every part is a multiple of three bytes long, so its base64 needs no padding.
  std::string claims =
      fmt::format(R"({{"aud":["https://kubernetes.default.svc.cluster.local"],"exp":4102444800,)"
                  R"("jti":"{0:0400}","sub":"system:serviceaccount:default:pod-{0:05}"}})",
                  number);
  claims.append(2 - (claims.size() + 2) % 3, ' ');
  std::string encoded(claims.size() / 3 * 4 + 1, '\0');
  EVP_EncodeBlock(reinterpret_cast<uint8_t*>(encoded.data()),
                  reinterpret_cast<const uint8_t*>(claims.data()), static_cast<int>(claims.size()));
  encoded.pop_back();
  return {.authorization =
              fmt::format("Bearer eyJhbGciOiJSUzI1NiJ9.{}.{:s>337}{:05}", encoded, "", number)};
}

void Tally::fault(const std::string& what) {
  if (!std::exchange(faulted, true)) fmt::print(stderr, "first fault: {}\n", what);
}

// One request, or with a revision one watch, from its submission until it is destroyed.
class Node::Call {
 public:
  Call(Node& node, uint64_t* revision) : node_(node), tally_(node.tally_), revision_(revision) {
    if (!is_watch()) ++tally_.pending;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  ~Call() {
    if (!is_watch()) --tally_.pending;
    if (is_watch() && status_ == "200") --tally_.open_watches;
    if (succeeded_ || node_.hanging_up_) return;
    ++(is_watch() ? tally_.lost_watches : tally_.lost_requests);
    if (!is_watch()) tally_.last_lost_request = std::max(tally_.last_lost_request, sent_);
    tally_.fault(fmt::format("a {} ended with status '{}' and {} bytes",
                             is_watch() ? "watch" : "request", status_, body_.size()));
  }

  void on_status(std::string_view status) {
    status_ = status;
    if (!is_watch()) return;
    if (status_ == "200") ++tally_.open_watches;
    node_.on_watch_answered();
  }

  void on_data(std::string_view bytes) {
    body_ += bytes;
    while (is_watch() && status_ == "200" && take_event()) {
    }
  }

  void on_end(bool clean) {
    if (is_watch()) {
      if (status_.empty()) node_.on_watch_answered();
      return;
    }
    succeeded_ = clean && status_ == "200" && has_right_body();
    if (succeeded_) {
      ++tally_.answered;
      tally_.latencies.emplace_back(Clock::now() - sent_);
    }
    node_.observer_.on_answered(node_);
  }

  size_t read_upload(uint8_t* buffer, size_t most, uint32_t& flags) {
    const std::string_view piece = payloads::lease().substr(uploaded_, most);
    std::memcpy(buffer, piece.data(), piece.size());
    uploaded_ += piece.size();
    if (uploaded_ == payloads::lease().size()) flags |= NGHTTP2_DATA_FLAG_EOF;
    return piece.size();
  }

 private:
  bool is_watch() const { return revision_ != nullptr; }

  bool has_right_body() const {
    if (!node_.plan_.paths.empty()) return !body_.empty();
    return body_ == (node_.plan_.renews_lease ? payloads::lease() : payloads::small_object());
  }

  // A real apiserver's events are only counted.
  bool take_real_json_event() {
    const size_t end = body_.find('\n');
    if (end == std::string::npos) return false;
    if (body_.starts_with(R"({"type":"MODIFIED")")) ++tally_.changes;
    body_.erase(0, end + 1);
    return true;
  }

  bool take_real_protobuf_event() {
    constexpr std::string_view kModified = "\x0a\x08MODIFIED";
    uint32_t length = 0;
    if (body_.size() < sizeof length) return false;
    std::memcpy(&length, body_.data(), sizeof length);
    if (body_.size() < sizeof length + ntohl(length)) return false;
    if (body_.compare(sizeof length, kModified.size(), kModified) == 0) ++tally_.changes;
    body_.erase(0, sizeof length + ntohl(length));
    return true;
  }

  // Only the next change, or a bookmark at the last one, may come.
  bool take_event() {
    if (body_.empty()) return false;
    if (!node_.plan_.paths.empty()) {
      return node_.plan_.encoding == payloads::Encoding::kJson ? take_real_json_event()
                                                               : take_real_protobuf_event();
    }
    const std::string_view change = payloads::change(node_.plan_.encoding, *revision_ + 1);
    const std::string_view bookmark = payloads::bookmark(node_.plan_.encoding, *revision_);
    if (body_.starts_with(change)) {
      ++*revision_;
      ++tally_.changes;
      body_.erase(0, change.size());
      return true;
    }
    if (body_.starts_with(bookmark)) {
      body_.erase(0, bookmark.size());
      return true;
    }
    if (!change.starts_with(body_) && !bookmark.starts_with(body_)) {
      ++tally_.wrong_events;
      tally_.fault(fmt::format("the event after version {} is not the next one", *revision_));
      body_.clear();
    }
    return false;
  }

  Node& node_;
  Tally& tally_;
  uint64_t* revision_;
  Clock::time_point sent_ = Clock::now();
  std::string status_;
  std::string body_;
  size_t uploaded_ = 0;
  bool succeeded_ = false;
};

class Node::Session : public Http2 {
 public:
  explicit Session(Node& node) : node_(node) {
    const Callbacks callbacks = make_callbacks();
    nghttp2_session_callbacks_set_on_header_callback(callbacks.get(), on_header);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks.get(), on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks.get(), on_close);
    nghttp2_session* created = nullptr;
    require(nghttp2_session_client_new(&created, callbacks.get(), this) == 0, "start HTTP/2");
    adopt(created);
    if (!node.credential_.authorization.empty()) go_hpack_.emplace();
    // client-go's own values.
    const std::array<nghttp2_settings_entry, 2> settings{
        {{NGHTTP2_SETTINGS_ENABLE_PUSH, 0}, {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 4U << 20U}}};
    nghttp2_submit_settings(session(), 0, settings.data(), settings.size());
    nghttp2_session_set_local_window_size(session(), 0, 0, 1U << 30U);
  }

  bool produce(std::string& output) override {
    return !node_.hanging_up_ && Http2::produce(output);
  }

  void submit(std::string_view method, std::string_view path, uint64_t* revision) {
    const bool protobuf = node_.plan_.encoding == payloads::Encoding::kProtobuf;
    const bool uploads = method == "PUT";
    const std::string length = std::to_string(payloads::lease().size());
    std::vector fields{field(":method", method),
                       field(":scheme", "https"),
                       field(":authority", "kubernetes"),
                       field(":path", path),
                       field("accept", protobuf ? "application/vnd.kubernetes.protobuf, */*"
                                                : "application/json, */*"),
                       field("user-agent", kUserAgent),
                       field("accept-encoding", "gzip")};
    if (const std::string& token = node_.credential_.authorization; !token.empty()) {
      fields.push_back(field("authorization", token));
    }
    if (uploads) {
      fields.push_back(field("content-type", payloads::kProtobufType));
      fields.push_back(field("content-length", length));
    }
    if (go_hpack_) {
      go_blocks_.push_back(go_hpack_->encode(fields));
      fields.resize(1);
    }
    const nghttp2_data_provider upload{{}, read_upload};
    const int32_t id = nghttp2_submit_request(session(), nullptr, fields.data(), fields.size(),
                                              uploads ? &upload : nullptr, nullptr);
    require(id > 0, "submit a request");
    calls_.try_emplace(id, node_, revision);
  }

 private:
  // Replaces nghttp2's header block with Go's.
  void append_frame(std::string_view frame, std::string& output) override {
    if (!go_hpack_ || frame[3] != NGHTTP2_HEADERS) return Http2::append_frame(frame, output);
    const std::string& block = go_blocks_.front();
    output += {0, static_cast<char>(block.size() >> 8U), static_cast<char>(block.size())};
    output.append(frame.substr(3, 6)).append(block);
    go_blocks_.pop_front();
  }

  static Call& call(void* self, int32_t id) { return static_cast<Session*>(self)->calls_.at(id); }

  static int on_header(nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name,
                       size_t name_size, const uint8_t* value, size_t value_size, uint8_t,
                       void* self) {
    if (view(name, name_size) == ":status") {
      call(self, frame->hd.stream_id).on_status(view(value, value_size));
    }
    return 0;
  }

  static int on_data(nghttp2_session*, uint8_t, int32_t id, const uint8_t* data, size_t size,
                     void* self) {
    call(self, id).on_data(view(data, size));
    return 0;
  }

  static int on_close(nghttp2_session*, int32_t id, uint32_t error, void* self) {
    call(self, id).on_end(error == NGHTTP2_NO_ERROR);
    static_cast<Session*>(self)->calls_.erase(id);
    return 0;
  }

  static ssize_t read_upload(nghttp2_session*, int32_t id, uint8_t* buffer, size_t most,
                             uint32_t* flags, nghttp2_data_source*, void* self) {
    return static_cast<ssize_t>(call(self, id).read_upload(buffer, most, *flags));
  }

  Node& node_;
  std::optional<GoHpack> go_hpack_;  // for a pod
  std::deque<std::string> go_blocks_;
  std::unordered_map<int32_t, Call> calls_;
};

Node::Node(std::string name, Credential credential, const NodePlan& plan, Tally& tally,
           Observer& observer)
    : name_(std::move(name)),
      credential_(std::move(credential)),
      plan_(plan),
      tally_(tally),
      observer_(observer),
      revisions_(plan.watches, payloads::kFirstRevision) {}

Node::~Node() {
  hanging_up_ = true;
}

void Node::connect() {
  const int socket = ::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
  const auto* address = reinterpret_cast<const sockaddr*>(&plan_.address);
  require(socket >= 0, "open a socket: raise the descriptor limit");
  require(::connect(socket, address, sizeof plan_.address) == 0 || errno == EINPROGRESS, "connect");
  tls::SslPtr ssl(SSL_new(plan_.context));
  if (credential_.certificate) {
    SSL_use_certificate(ssl.get(), credential_.certificate.get());
    SSL_use_PrivateKey(ssl.get(), credential_.key.get());
  }
  if (!plan_.server_name.empty()) SSL_set_tlsext_host_name(ssl.get(), plan_.server_name.c_str());
  SSL_set_connect_state(ssl.get());
  hanging_up_ = false;
  link_ = std::make_unique<Link>(
      socket, std::move(ssl), [this](Link&) { return open_session(); },
      [this] { on_link_closed(); });
}

std::unique_ptr<Protocol> Node::open_session() {
  auto session = std::make_unique<Session>(*this);
  session_ = session.get();
  ++tally_.connected;
  for (size_t index = 0; index < revisions_.size(); ++index) {
    session->submit(
        "GET",
        !plan_.paths.empty()
            ? plan_.paths.at(index)
            : fmt::format("/api/v1/namespaces/default/configmaps?allowWatchBookmarks=true"
                          "&fieldSelector=metadata.name%3D{}-{}&resourceVersion={}"
                          "&timeout=7m30s&timeoutSeconds=450&watch=true",
                          name_, index, revisions_[index]),
        &revisions_[index]);
  }
  // One more than there are, so that a node without watches settles in the same way.
  unanswered_watches_ = revisions_.size() + 1;
  on_watch_answered();
  return session;
}

void Node::on_watch_answered() {
  if (--unanswered_watches_ > 0) return;
  settled_ = true;
  observer_.on_settled(*this);
}

void Node::request() {
  if (plan_.renews_lease) {
    session_->submit("PUT", fmt::format("{}/{}?timeout=10s", kLeases, name_), nullptr);
  } else if (!credential_.authorization.empty()) {
    // A controller reads many objects, and each new path takes room in the HPACK table.
    session_->submit("GET", fmt::format("{}-{}", kObjectPath, ++reads_ % 1000), nullptr);
  } else {
    session_->submit("GET", plan_.paths.empty() ? kObjectPath : plan_.paths.front(), nullptr);
  }
  link_->flush();
}

void Node::hang_up() {
  hanging_up_ = true;
  if (link_) link_->flush();
}

void Node::on_link_closed() {
  if (std::exchange(session_, nullptr) != nullptr) --tally_.connected;
  link_.reset();
  settled_ = false;
  if (!hanging_up_) {
    ++tally_.lost_connections;
    tally_.fault("a connection was closed");
  }
  observer_.on_closed(*this, hanging_up_);
}

}  // namespace kubefront::bench
