#include <openssl/err.h>
#include <openssl/ssl.h>

#include "files/strings.h"
#include "proxy/net/proxy_protocol.h"
#include "proxy/router/hello.h"
#include "tests/fuzz/fuzz.h"
#include "tls/handles.h"

using namespace kubefront;
using Result = router::Hello::Result;

namespace {

// Nothing unless OpenSSL reads the hello as far as choosing a certificate.
std::optional<std::string> name_for_openssl(std::string_view bytes) {
  static const tls::SslContextPtr context(SSL_CTX_new(TLS_server_method()));
  std::optional<std::string> name;
  const tls::SslPtr ssl(SSL_new(context.get()));
  SSL_set_bio(ssl.get(), BIO_new_mem_buf(bytes.data(), static_cast<int>(bytes.size())),
              BIO_new(BIO_s_null()));
  SSL_set_cert_cb(
      ssl.get(),
      [](SSL* asked, void* found) {
        const char* text = SSL_get_servername(asked, TLSEXT_NAMETYPE_host_name);
        *static_cast<std::optional<std::string>*>(found) = text != nullptr ? text : "";
        return 0;
      },
      &name);
  SSL_accept(ssl.get());
  ERR_clear_error();
  return name;
}

}  // namespace

void fuzz(std::string_view input) {
  const router::Hello hello = router::parse_hello(input);
  if (hello.result == Result::kIncomplete) {
    require(hello.needed > input.size() && hello.needed <= router::kMaxHelloBytes,
            "a wait is for more, and is bounded");
  }
  std::string received;
  size_t needed = 0;
  in_pieces(input, [&](std::string_view piece) {
    const router::Hello early = router::parse_hello(received += piece);
    if (early.result == Result::kIncomplete) {
      needed = early.needed;
      return;
    }
    require(received.size() >= needed, "it never waits for more than a verdict takes");
    require(early.result == hello.result && early.name == hello.name,
            "later bytes never change a verdict");
  });

  const std::string_view rest = input.substr(net::parse_proxy_header(input).length);
  if (hello.result != Result::kComplete || !rest.starts_with('\x16')) return;
  if (std::optional<std::string> name = name_for_openssl(rest)) {
    if (name->size() > 1 && name->ends_with('.')) name->pop_back();
    require(hello.name == files::lower_case(*name), "the instance sees the same name");
  }
}
