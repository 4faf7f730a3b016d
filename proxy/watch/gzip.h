#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace kubefront::watch {

// Unpacks a gzip stream of any number of members. Between two of them it holds no memory.
class Inflater {
 public:
  // Returns whether to go on. The view dies with the call.
  using Sink = std::function<bool(std::string_view plain)>;

  Inflater();
  ~Inflater();

  // False if the stream is damaged.
  bool feed(std::string_view bytes, const Sink& sink);
  size_t memory() const { return member_ ? 40 * size_t{1024} : 0; }

 private:
  struct Member;

  std::unique_ptr<Member> member_;
};

// One whole member, so that no state outlasts the call. The view dies with the thread's next call.
std::string_view gzip_member(std::string_view plain);

}  // namespace kubefront::watch
