#include "proxy/http/h2_fields.h"

#include <gtest/gtest.h>
#include <nghttp2/nghttp2.h>

#include <vector>

#include "tls/handles.h"

namespace kubefront::http {
namespace {

using Fields = std::vector<std::pair<std::string, std::string>>;

struct Received {
  Fields fields;
  std::vector<std::string> never_indexed;
  uint8_t flags = 0;
};

// What a plain nghttp2 server makes of these frames.
Received receive(const std::string& frames) {
  nghttp2_session_callbacks* table = nullptr;
  nghttp2_session_callbacks_new(&table);
  const tls::Handle<nghttp2_session_callbacks, nghttp2_session_callbacks_del> callbacks(table);
  nghttp2_session_callbacks_set_on_header_callback(
      table, [](nghttp2_session*, const nghttp2_frame* frame, const uint8_t* name, size_t name_size,
                const uint8_t* value, size_t value_size, uint8_t flags, void* user) {
        auto& received = *static_cast<Received*>(user);
        received.fields.emplace_back(std::string(name, name + name_size),
                                     std::string(value, value + value_size));
        if (flags == NGHTTP2_NV_FLAG_NO_INDEX)
          received.never_indexed.push_back(received.fields.back().first);
        received.flags = frame->hd.flags;
        return 0;
      });
  Received received;
  nghttp2_session* made = nullptr;
  nghttp2_session_server_new(&made, table, &received);
  const tls::Handle<nghttp2_session, nghttp2_session_del> session(made);
  const FrameHeader settings = frame_header(0, NGHTTP2_SETTINGS, 0, 0);
  const std::string wire =
      NGHTTP2_CLIENT_MAGIC + std::string(settings.data(), settings.size()) + frames;
  EXPECT_EQ(
      nghttp2_session_mem_recv(made, reinterpret_cast<const uint8_t*>(wire.data()), wire.size()),
      static_cast<ssize_t>(wire.size()));
  return received;
}

TEST(H2Fields, Nghttp2ReadsBackWhatWeAppendAtEveryBoundary) {
  std::vector<size_t> sizes{0, 1, 126, 127, 128, 254, 255, 256, 900, 60000};
  for (size_t size = kDefaultFrameSize - 100; size < kDefaultFrameSize + 140; ++size)
    sizes.push_back(size);
  for (const size_t size : sizes) {
    const std::string token(size, 't');
    Head head;
    head.set_method("GET");
    head.set_target("/api?a=%2f");
    head.set_authority("h:1");
    head.add("authorization", token);
    head.content_length = 0;
    Head more;
    more.add("x-remote-user", "zo\xc3\xab");

    const FrameHeader header =
        frame_header(1, NGHTTP2_HEADERS, NGHTTP2_FLAG_END_HEADERS | NGHTTP2_FLAG_END_STREAM, 65537);
    std::string frames;
    write_extended_headers(std::string(header.data(), header.size()) + "\x82",
                           encode_literals(head, &more),
                           [&](std::string_view piece) { frames.append(piece); });

    const Received received = receive(frames);
    const Fields expected{{":method", "GET"},       {":scheme", "https"},
                          {":authority", "h:1"},    {":path", "/api?a=%2f"},
                          {"authorization", token}, {"x-remote-user", "zo\xc3\xab"},
                          {"content-length", "0"}};
    ASSERT_EQ(received.fields, expected) << size;
    ASSERT_EQ(received.never_indexed, std::vector<std::string>{"authorization"});
    ASSERT_NE(received.flags & NGHTTP2_FLAG_END_STREAM, 0);
  }
}

}  // namespace
}  // namespace kubefront::http
