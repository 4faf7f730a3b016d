// Input: a token, which any stranger can choose.
#include "proxy/request/bearer_token.h"
#include "proxy/request/principal.h"
#include "tests/fuzz/fuzz.h"

using namespace kubefront;

void fuzz(std::string_view input) {
  require(request::claim_of(input).user.size() <= request::kMaxShownName, "a claim is short");

  http::Head head;
  head.upgrade = true;
  head.add("upgrade", "websocket");
  head.add("sec-websocket-protocol", input);
  require(request::bearer_token_of(head).value_or("").find_first_of(" \r\n") == std::string::npos,
          "a token can go into a header");
}
