#include "proxy/http/h1_stream.h"

namespace kubefront::http {
namespace {

constexpr size_t kWindow = 64 * size_t{1024};

}  // namespace

H1Stream::H1Stream(net::Transport& transport) : transport_(transport) {
  transport_.set_handler(*this);
}

void H1Stream::send_data(std::string_view bytes) {
  after_write(body_writer_.write(bytes, output_));
}

void H1Stream::send_data(ByteQueue& bytes) {
  after_write(body_writer_.write(bytes, output_));
}

void H1Stream::send_end() {
  after_write(body_writer_.end(output_));
  on_message_sent();
}

// The readers on the other side check lengths too, so this is a second line of defence.
void H1Stream::after_write(bool within_length) {
  if (within_length) return transport_.want_write();
  output_.clear();
  body_writer_ = {};
  transport_.cut_off();
}

void H1Stream::grant(size_t bytes) {
  ungranted_ -= std::min(bytes, ungranted_);
  if (!parsing_) update_reading();
}

std::optional<net::Tunnel::End> H1Stream::take_over() {
  taken_over_ = true;
  const std::string_view received = parsing_ ? std::exchange(unread_, {}) : input_;
  return net::Tunnel::End{transport_, received, output_};
}

void H1Stream::on_bytes(std::string_view bytes) {
  const bool continues = has_input();
  if (continues) input_.append(bytes);
  unread_ = continues ? input_ : bytes;
  parsing_ = true;
  parse();
  parsing_ = false;
  if (unread_.empty()) {
    if (continues) std::string().swap(input_);
  } else if (continues) {
    input_.erase(0, input_.size() - unread_.size());
  } else {
    input_.assign(unread_);
  }
  input_charge_.set(has_input() ? input_.capacity() : 0);
  update_reading();
}

H1BodyReader::Result H1Stream::read_body() {
  std::string_view data;
  H1BodyReader::Result result = H1BodyReader::Result::kData;
  while (handler_ != nullptr &&
         (result = body_reader_.read(unread_, data)) == H1BodyReader::Result::kData) {
    ungranted_ += data.size();
    handler_->on_data(data);
  }
  return result;
}

void H1Stream::update_reading() {
  if (taken_over_) return;
  transport_.pause_reading(ungranted_ >= kWindow || (defers_input() && input_.size() >= kWindow));
}

}  // namespace kubefront::http
