// Input: `<` and what a backend sends, or any other byte and what a client sends.
#include "proxy/http/h1_client.h"
#include "proxy/http/h1_server.h"
#include "tests/fuzz/http_client.h"
#include "tests/fuzz/http_server.h"

using namespace kubefront::http;

void fuzz(std::string_view input) {
  if (input.empty()) return;
  const bool from_backend = input.starts_with('<');
  input.remove_prefix(1);
  if (from_backend) {
    return fuzz_client(input, [](Wire& wire, ClientConnection::Owner& owner) {
      return std::make_unique<H1Client>(wire.transport, owner);
    });
  }
  fuzz_server<H1Server>(input);
}
