#include "tls/context.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "files/error.h"
#include "tls/engine.h"
#include "tls/peer.h"

namespace kubefront::tls {
namespace {

void require(bool succeeded, const std::string& step) {
  if (succeeded) return;
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  throw Error("TLS cannot " + step + ": " + (reason != nullptr ? reason : "unknown cause"));
}

int select_protocol(SSL* /*ssl*/, const unsigned char** chosen, unsigned char* chosen_size,
                    const unsigned char* offered, unsigned int offered_size, void* is_for_peers) {
  const std::string_view ours = is_for_peers != nullptr ? kOfferPeer : kOfferBoth;
  unsigned char* match = nullptr;
  if (bars_terminating({reinterpret_cast<const char*>(offered), offered_size}) ||
      SSL_select_next_proto(
          &match, chosen_size, reinterpret_cast<const unsigned char*>(ours.data()),
          static_cast<unsigned>(ours.size()), offered, offered_size) != OPENSSL_NPN_NEGOTIATED) {
    return SSL_TLSEXT_ERR_ALERT_FATAL;
  }
  *chosen = match;
  return SSL_TLSEXT_ERR_OK;
}

using SniPairs = std::vector<SniPair>;

// The SSL_CTX owns them, since a handshake can outlive the Context that began it.
int sni_pairs_index() {
  static const int index = SSL_CTX_get_ex_new_index(
      0, nullptr, nullptr, nullptr, [](void*, void* pairs, CRYPTO_EX_DATA*, int, long, void*) {
        std::default_delete<SniPairs>()(static_cast<SniPairs*>(pairs));
      });
  return index;
}

int peer_context_index() {
  static const int index = SSL_CTX_get_ex_new_index(
      0, nullptr, nullptr, nullptr, [](void*, void* context, CRYPTO_EX_DATA*, int, long, void*) {
        SSL_CTX_free(static_cast<SSL_CTX*>(context));
      });
  return index;
}

int switch_context_for_peer(SSL* ssl, int* /*alert*/, void* peer_context) {
  constexpr size_t kLengthOfList = 2;
  const unsigned char* offer = nullptr;
  size_t size = 0;
  if (SSL_client_hello_get0_ext(ssl, TLSEXT_TYPE_application_layer_protocol_negotiation, &offer,
                                &size) == 1 &&
      size > kLengthOfList &&
      std::string_view(reinterpret_cast<const char*>(offer), size).substr(kLengthOfList) ==
          kOfferPeer) {
    SSL_set_SSL_CTX(ssl, static_cast<SSL_CTX*>(peer_context));
    SSL_set_min_proto_version(ssl, TLS1_3_VERSION);
  }
  return SSL_CLIENT_HELLO_SUCCESS;
}

int choose_certificate(SSL* ssl, void* pairs) {
  const char* name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
  const SniPair* chosen =
      name == nullptr ? nullptr : find_sni_pair(*static_cast<const SniPairs*>(pairs), name);
  if (chosen == nullptr) return 1;
  const KeyPair& pair = chosen->pair;
  SSL_certs_clear(ssl);
  bool used = SSL_use_cert_and_key(ssl, pair.chain.front().get(), pair.key.get(), nullptr, 1) == 1;
  for (size_t i = 1; used && i < pair.chain.size(); ++i) {
    used = SSL_add1_chain_cert(ssl, pair.chain[i].get()) == 1;
  }
  return used ? 1 : 0;
}

}  // namespace

Context::Context(const SSL_METHOD* method, Policy policy) : handle_(SSL_CTX_new(method)) {
  SSL_CTX* context = handle_.get();
  require(context != nullptr, "start");
  require(policy.apply_to(context), "choose its ciphers");
  // Kubernetes clients never resume, and issuing a ticket decodes their certificate again.
  SSL_CTX_set_options(context, SSL_OP_NO_TICKET | SSL_OP_NO_RENEGOTIATION |
                                   SSL_OP_CIPHER_SERVER_PREFERENCE | SSL_OP_PRIORITIZE_CHACHA);
  SSL_CTX_set_num_tickets(context, 0);  // RecordLayer relies on this, too
  SSL_CTX_set_keylog_callback(context, Engine::note_secret);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
}

void Context::present(const KeyPair& pair) {
  require(SSL_CTX_use_certificate(handle(), pair.chain.front().get()) == 1 &&
              SSL_CTX_use_PrivateKey(handle(), pair.key.get()) == 1,
          "use a certificate and its key");
  for (size_t i = 1; i < pair.chain.size(); ++i) {
    require(SSL_CTX_add1_chain_cert(handle(), pair.chain[i].get()) == 1,
            "use an intermediate certificate");
  }
}

void Context::present_by_name(std::vector<SniPair> pairs) {
  // So that a key which OpenSSL finds too weak fails now, and not in each handshake.
  for (const SniPair& each : pairs)
    Context(TLS_server_method(), Policy::everything()).present(each.pair);
  auto owned = std::make_unique<SniPairs>(std::move(pairs));
  require(SSL_CTX_set_ex_data(handle(), sni_pairs_index(), owned.get()) == 1,
          "keep its certificates");
  SSL_CTX_set_cert_cb(handle(), choose_certificate, owned.release());
}

void Context::present_to_peers(const KeyPair& pair) {
  Context inner = server(pair, static_cast<size_t>(SSL_CTX_get_max_cert_list(handle())));
  SSL_CTX_set_alpn_select_cb(inner.handle(), select_protocol, inner.handle());
  require(SSL_CTX_set_ex_data(handle(), peer_context_index(), inner.handle()) == 1,
          "keep its certificates");
  SSL_CTX_set_client_hello_cb(handle(), switch_context_for_peer, inner.handle_.release());
}

Context Context::server(const KeyPair& serving, size_t max_chain_bytes,
                        std::vector<SniPair> by_name, Policy policy, const KeyPair* to_peers) {
  Context context(TLS_server_method(), policy);
  context.present(serving);
  if (!by_name.empty()) context.present_by_name(std::move(by_name));
  SSL_CTX_set_verify(context.handle(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(
      context.handle(), [](X509_STORE_CTX*, void*) { return 1; }, nullptr);
  SSL_CTX_set_max_cert_list(context.handle(), static_cast<long>(max_chain_bytes));
  SSL_CTX_set_alpn_select_cb(context.handle(), select_protocol, nullptr);
  if (to_peers != nullptr) context.present_to_peers(*to_peers);
  return context;
}

Context Context::client(const std::vector<CertificatePtr>& anchors, const std::string& server_name,
                        const KeyPair* credential, Policy policy) {
  Context context(TLS_client_method(), policy);
  context.server_name_ = server_name;
  if (credential != nullptr) context.present(*credential);
  if (anchors.empty()) return context;

  for (const CertificatePtr& anchor : anchors) {
    require(X509_STORE_add_cert(SSL_CTX_get_cert_store(context.handle()), anchor.get()) == 1,
            "trust a CA certificate");
  }
  X509_VERIFY_PARAM* rules = SSL_CTX_get0_param(context.handle());
  X509_VERIFY_PARAM_set_flags(rules, X509_V_FLAG_PARTIAL_CHAIN);
  X509_VERIFY_PARAM_set_hostflags(
      rules, X509_CHECK_FLAG_NEVER_CHECK_SUBJECT | X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  require(X509_VERIFY_PARAM_set1_ip_asc(rules, server_name.c_str()) == 1 ||
              X509_VERIFY_PARAM_set1_host(rules, server_name.data(), server_name.size()) == 1,
          "expect the name " + server_name);
  SSL_CTX_set_verify(context.handle(), SSL_VERIFY_PEER, nullptr);
  return context;
}

}  // namespace kubefront::tls
