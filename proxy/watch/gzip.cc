#include "proxy/watch/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <new>

namespace kubefront::watch {
namespace {

constexpr int kGzipWindow = MAX_WBITS + 16;

void set_input(z_stream& stream, std::string_view bytes) {
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
}

template <class Buffer>
void set_output(z_stream& stream, Buffer& buffer) {
  stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
  stream.avail_out = static_cast<uInt>(buffer.size());
}

struct Deflater {
  Deflater() {
    // The apiserver's level too.
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY) != Z_OK)
      throw std::bad_alloc();
  }
  Deflater(const Deflater&) = delete;
  Deflater& operator=(const Deflater&) = delete;
  ~Deflater() { deflateEnd(&stream); }

  z_stream stream{};
  std::string plain;
  std::string packed;
};

}  // namespace

struct Inflater::Member {
  Member() {
    if (inflateInit2(&stream, kGzipWindow) != Z_OK) throw std::bad_alloc();
  }
  Member(const Member&) = delete;
  Member& operator=(const Member&) = delete;
  ~Member() { inflateEnd(&stream); }

  z_stream stream{};
};

Inflater::Inflater() = default;
Inflater::~Inflater() = default;

bool Inflater::feed(std::string_view bytes, const Sink& sink) {
  std::array<char, 32 * size_t{1024}> plain;  // NOLINT(*-member-init): inflate() fills it
  for (bool has_more = false; has_more || !bytes.empty();) {
    if (!member_) member_ = std::make_unique<Member>();
    z_stream& stream = member_->stream;
    set_input(stream, bytes);
    set_output(stream, plain);
    const int result = inflate(&stream, Z_SYNC_FLUSH);
    if (result != Z_OK && result != Z_STREAM_END && result != Z_BUF_ERROR) return false;
    bytes.remove_prefix(bytes.size() - stream.avail_in);
    const size_t size = plain.size() - stream.avail_out;
    has_more = result != Z_STREAM_END && stream.avail_out == 0;
    if (result == Z_STREAM_END) member_.reset();
    if (!sink({plain.data(), size})) break;
  }
  return true;
}

std::string_view gzip_member(std::string_view plain) {
  constexpr size_t kFlushBytes = 16;
  thread_local Deflater deflater;
  // All followers of a shared watch are sent the same.
  if (plain == deflater.plain && !plain.empty()) return deflater.packed;
  z_stream& stream = deflater.stream;
  deflateReset(&stream);
  deflater.plain = plain;
  deflater.packed.resize(deflateBound(&stream, plain.size()) + kFlushBytes);
  set_input(stream, plain);
  set_output(stream, deflater.packed);
  // Go's reader holds back what is in a member's last block until the next member begins.
  deflate(&stream, Z_SYNC_FLUSH);
  deflate(&stream, Z_FINISH);
  deflater.packed.resize(stream.total_out);
  return deflater.packed;
}

}  // namespace kubefront::watch
