#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace kubefront::discovery {

// Resolves one name again and again. Each has a thread of its own, so that a lookup that hangs
// delays no other name.
class NameResolver {
 public:
  // Called after the first lookup and on each change. A failure keeps the last answer, so the list
  // is empty only if there never was one. Never called after the destructor returns.
  using Listener = std::function<void(std::vector<std::string> addresses)>;

  NameResolver(std::string name, std::chrono::milliseconds interval, Listener listener);
  // Does not wait for a lookup, which cannot be interrupted.
  ~NameResolver();
  NameResolver(const NameResolver&) = delete;
  NameResolver& operator=(const NameResolver&) = delete;

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace kubefront::discovery
