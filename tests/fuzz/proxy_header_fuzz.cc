#include "files/values.h"
#include "proxy/net/proxy_protocol.h"
#include "tests/fuzz/fuzz.h"

using namespace kubefront;
using Result = net::ProxyHeader::Result;

void fuzz(std::string_view input) {
  const net::ProxyHeader header = net::parse_proxy_header(input);
  if (header.result == Result::kIncomplete) {
    require(input.size() < net::kMaxProxyHeaderBytes, "the wait for a header is bounded");
  }
  if (header.result == Result::kComplete) {
    require(header.length <= input.size() && header.length <= net::kMaxProxyHeaderBytes,
            "a header lies within the input");
    require(header.source_ip.empty() || files::HostPort{header.source_ip}.is_ip(),
            "the source is an address");
  }
  std::string received;
  in_pieces(input, [&](std::string_view piece) {
    const net::ProxyHeader early = net::parse_proxy_header(received += piece);
    require(early.result == Result::kIncomplete ||
                (early.result == header.result && early.length == header.length &&
                 early.source_ip == header.source_ip),
            "later bytes never change a verdict");
  });
}
