// Input: `<` and what a backend sends, or any other byte and what a client sends.
#include "proxy/http/h2_client.h"
#include "proxy/http/h2_server.h"
#include "tests/fuzz/http_client.h"
#include "tests/fuzz/http_server.h"

using namespace kubefront::http;

void fuzz(std::string_view input) {
  if (input.empty()) return;
  const bool from_backend = input.starts_with('<');
  input.remove_prefix(1);
  if (from_backend) {
    return fuzz_client(input, [](Wire& wire, ClientConnection::Owner& owner) {
      return std::make_unique<H2Client>(wire.loop, wire.transport, owner);
    });
  }
  // The preface would otherwise stop nearly every mutation.
  fuzz_server<H2Server>(NGHTTP2_CLIENT_MAGIC + std::string(input));
}
