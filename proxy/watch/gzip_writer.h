#pragma once

#include <string>

#include "proxy/exchange/downstream.h"
#include "proxy/watch/gzip.h"

namespace kubefront::watch {

// Compresses a watch's events for its client. Those of one turn of the loop go into one member.
class GzipWriter {
 public:
  GzipWriter(net::Loop& loop, exchange::Downstream& client)
      : loop_(loop),
        client_(client),
        charge_(client.memory()),
        flush_soon_(Callback::to<&GzipWriter::flush>(this)) {}

  void write(std::string_view bytes) {
    constexpr size_t kLargestMember = 128 * size_t{1024};
    for (; pending_.size() + bytes.size() >= kLargestMember; flush()) {
      const size_t room = kLargestMember - pending_.size();
      pending_ += bytes.substr(0, room);
      bytes.remove_prefix(room);
    }
    pending_ += bytes;
    charge_.set(pending_.size());
    loop_.defer(flush_soon_);
  }

  void flush() {
    if (!pending_.empty()) client_.send_data(gzip_member(pending_));
    std::string().swap(pending_);
    charge_.set(0);
  }

 private:
  net::Loop& loop_;
  exchange::Downstream& client_;
  std::string pending_;
  MemoryCharge charge_;
  net::Task flush_soon_;
};

}  // namespace kubefront::watch
