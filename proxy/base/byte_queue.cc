#include "proxy/base/byte_queue.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

namespace kubefront {
namespace {

// Most replies and events fit a small block; lists use large ones.
constexpr uint32_t kSmallBlock = 2048;
constexpr uint32_t kLargeBlock = 16384;

#ifdef KUBEFRONT_SANITIZED
constexpr size_t kMaxPooledBytes = 0;  // a recycled block would hide a use after free
#else
constexpr size_t kMaxPooledBytes = size_t{4} << 20;
#endif

}  // namespace

class ByteQueue::Pool {
 public:
  BlockPtr take(uint32_t capacity) {
    FreeList& list = list_for(capacity);
    if (list.blocks.empty()) {
      return BlockPtr(new (::operator new(sizeof(Block) + capacity)) Block{nullptr, capacity});
    }
    BlockPtr block = std::move(list.blocks.back());
    list.blocks.pop_back();
    list.unused = std::min(list.unused, list.blocks.size());
    return block;
  }

  void give(BlockPtr block) {
    FreeList& list = list_for(block->capacity);
    if ((list.blocks.size() + 1) * block->capacity > kMaxPooledBytes) return;
    block->begin = block->end = 0;
    list.blocks.push_back(std::move(block));
  }

  void trim() {
    for (FreeList& list : lists_) {
      list.blocks.resize(list.blocks.size() - list.unused);
      list.unused = list.blocks.size();
    }
  }

 private:
  struct FreeList {
    std::vector<BlockPtr> blocks;
    size_t unused = 0;  // the fewest that it held since the last trim
  };

  FreeList& list_for(uint32_t capacity) { return lists_[capacity == kSmallBlock ? 0 : 1]; }

  std::array<FreeList, 2> lists_;
};

ByteQueue::Pool& ByteQueue::pool() {
  thread_local Pool instance;
  return instance;
}

void ByteQueue::FreeBlock::operator()(Block* block) const {
  block->~Block();
  ::operator delete(block);
}

void ByteQueue::append(std::string_view bytes) {
  while (!bytes.empty()) {
    if (tail_ == nullptr || tail_->end == tail_->capacity) {
      BlockPtr& link = tail_ == nullptr ? head_ : tail_->next;
      link = pool().take(size_ + bytes.size() <= kSmallBlock ? kSmallBlock : kLargeBlock);
      tail_ = link.get();
      if (account_ != nullptr) account_->charge(tail_->capacity);
    }
    const size_t count = std::min<size_t>(bytes.size(), tail_->capacity - tail_->end);
    std::memcpy(tail_->storage() + tail_->end, bytes.data(), count);
    tail_->end += static_cast<uint32_t>(count);
    size_ += count;
    bytes.remove_prefix(count);
  }
}

void ByteQueue::splice(ByteQueue& other) {
  if (other.empty()) return;
  if (account_ != other.account_) {
    for (const Block* block = other.head_.get(); block != nullptr; block = block->next.get()) {
      if (other.account_ != nullptr) other.account_->refund(block->capacity);
      if (account_ != nullptr) account_->charge(block->capacity);
    }
  }
  (tail_ == nullptr ? head_ : tail_->next) = std::move(other.head_);
  tail_ = std::exchange(other.tail_, nullptr);
  size_ += std::exchange(other.size_, 0);
}

void ByteQueue::consume(size_t count) {
  size_ -= count;
  while (count > 0) {
    const size_t step = std::min<size_t>(count, head_->end - head_->begin);
    head_->begin += static_cast<uint32_t>(step);
    count -= step;
    if (head_->begin == head_->end) {
      if (account_ != nullptr) account_->refund(head_->capacity);
      BlockPtr next = std::move(head_->next);
      pool().give(std::exchange(head_, std::move(next)));
    }
  }
  if (!head_) tail_ = nullptr;
}

void ByteQueue::trim_pool() {
  pool().trim();
}

}  // namespace kubefront
