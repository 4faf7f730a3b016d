#include "proxy/base/byte_queue.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace kubefront {
namespace {

// Most replies and events fit a small block; lists use large ones.
constexpr uint32_t kSmallBlock = 2048;
constexpr uint32_t kLargeBlock = 16384;

}  // namespace

void ByteQueue::FreeBlock::operator()(Block* block) const {
  block->~Block();
  ::operator delete(block);
}

void ByteQueue::append(std::string_view bytes) {
  while (!bytes.empty()) {
    if (tail_ == nullptr || tail_->end == tail_->capacity) {
      BlockPtr& link = tail_ == nullptr ? head_ : tail_->next;
      const uint32_t capacity = size_ + bytes.size() <= kSmallBlock ? kSmallBlock : kLargeBlock;
      link.reset(new (::operator new(sizeof(Block) + capacity)) Block{nullptr, capacity});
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
      head_ = std::move(head_->next);
    }
  }
  if (!head_) tail_ = nullptr;
}

}  // namespace kubefront
