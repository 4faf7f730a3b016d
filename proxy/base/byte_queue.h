#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "proxy/base/memory_account.h"

namespace kubefront {

// Bytes in flight, in blocks. An empty queue owns no memory. Stays on one thread.
class ByteQueue {
 public:
  // Its blocks are charged to `account`, if there is one.
  explicit ByteQueue(MemoryAccount* account = nullptr) : account_(account) {}
  ByteQueue(const ByteQueue&) = delete;
  ByteQueue& operator=(const ByteQueue&) = delete;
  ~ByteQueue() { clear(); }

  void append(std::string_view bytes);
  // Takes the other queue's blocks without copying them.
  void splice(ByteQueue& other);
  void consume(size_t count);
  void clear() { consume(size_); }

  // The first contiguous piece. The queue must not be empty.
  std::string_view front() const { return head_->bytes(); }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  template <class Visit>
  void for_each_piece(const Visit& visit) const {
    for (const Block* block = head_.get(); block != nullptr; block = block->next.get()) {
      visit(block->bytes());
    }
  }

 private:
  struct Block;
  struct FreeBlock {
    void operator()(Block* block) const;
  };
  using BlockPtr = std::unique_ptr<Block, FreeBlock>;

  // Its storage follows it in the same allocation.
  struct Block {
    BlockPtr next;
    uint32_t capacity = 0;
    uint32_t begin = 0;
    uint32_t end = 0;

    char* storage() { return reinterpret_cast<char*>(this + 1); }
    std::string_view bytes() const {
      return {reinterpret_cast<const char*>(this + 1) + begin, end - begin};
    }
  };

  MemoryAccount* account_;
  BlockPtr head_;
  Block* tail_ = nullptr;
  size_t size_ = 0;
};

}  // namespace kubefront
