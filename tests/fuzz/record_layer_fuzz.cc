// Input: a byte for the cipher suite and our role, then records as read_record() takes them. Our
// record layer and OpenSSL get each with the same keys, and must agree on the plaintext, the
// verdict and the alert, but for the differences named below.
#include "tests/fuzz/fuzz.h"
#include "tests/tls/record_peer.h"

using namespace kubefront::tls;
using Status = RecordLayer::Status;

namespace {

constexpr size_t kMaxCiphertext = kMaxRecordPlaintext + 17;
constexpr size_t kMaxRecords = 48;

struct Record {
  std::string wire;
  bool is_damaged = false;
  bool is_handshake = false;
  bool has_data = false;
};

size_t take_number(std::string_view& input, size_t bytes) {
  size_t value = 0;
  for (const char byte : input.substr(0, bytes)) value = value << 8 | static_cast<uint8_t>(byte);
  input.remove_prefix(std::min(bytes, input.size()));
  return value;
}

// A type, flags, a size and that much content. Each flag takes more: 1 a count of further content,
// 2 a count of padding, and 4 a place and the bits to flip there after encryption.
Record read_record(std::string_view& input, RecordCipher& peer) {
  const auto type = static_cast<int>(take_number(input, 1));
  const size_t flags = take_number(input, 1);
  const size_t size = take_number(input, 1);
  std::string content(input.substr(0, size));
  input.remove_prefix(content.size());
  if ((flags & 1) != 0) content.append(take_number(input, 2) % 17000, 'x');
  const size_t padding = (flags & 2) != 0 ? take_number(input, 2) % 17000 : 0;
  if (type == 0) content.clear();  // or its last byte would be the type

  Record record{.wire = peer.seal(type, content, padding),
                .is_handshake = type == SSL3_RT_HANDSHAKE,
                .has_data = type == SSL3_RT_APPLICATION_DATA && !content.empty()};
  if ((flags & 4) != 0) {
    char& byte = record.wire[take_number(input, 2) % record.wire.size()];
    byte = static_cast<char>(byte ^ std::max<size_t>(take_number(input, 1), 1));
    record.is_damaged = true;
    record.wire.append(kMaxCiphertext, '\0');  // as much as a changed length may wait for
  }
  return record;
}

// What was so before a record came.
struct Before {
  size_t records_without_data;
  bool within_message;
};

// The alert that we send on purpose where OpenSSL carries on, or sends another.
std::optional<int> own_alert(const Record& record, const Before& before,
                             const OpenSslReceiver& openssl) {
  std::string_view length = std::string_view{record.wire}.substr(3);
  if (record.wire[0] != SSL3_RT_APPLICATION_DATA) return std::nullopt;
  // Padding counts towards a record's limit (RFC 8446, 5.4). OpenSSL allows 239 bytes more.
  if (take_number(length, 2) > kMaxCiphertext) return SSL_AD_RECORD_OVERFLOW;
  // The version in a header is to be ignored (5.1), so only the tag shows that it was changed.
  if (openssl.reason() == SSL_R_WRONG_VERSION_NUMBER) return SSL_AD_BAD_RECORD_MAC;
  if (record.is_damaged) return std::nullopt;
  // We bound all records without data together. OpenSSL does not bound key updates or tickets.
  if (!record.has_data && before.records_without_data == 32) return SSL_AD_UNEXPECTED_MESSAGE;
  // Nothing may interrupt a handshake message (5.1). OpenSSL lets an alert do so.
  if (before.within_message && !record.is_handshake) return SSL_AD_UNEXPECTED_MESSAGE;
  // A length that is out of range is a decode_error (6). OpenSSL says illegal_parameter.
  if (openssl.reason() == SSL_R_EXCESSIVE_MESSAGE_SIZE) return SSL_AD_DECODE_ERROR;
  return std::nullopt;
}

// Whether OpenSSL refused what we let pass on purpose.
bool is_stricter(const OpenSslReceiver& openssl, const Outcome& theirs) {
  // It allows four user_canceled alerts in a row, and we 32.
  if (openssl.reason() == SSL_R_TOO_MANY_WARN_ALERTS) return true;
  // We never resume, so we skip a ticket without looking into it.
  return theirs.alert && openssl.last_message() == SSL3_MT_NEWSESSION_TICKET &&
         openssl.reason() != SSL_R_UNEXPECTED_MESSAGE;
}

// OpenSSL answers a key update with its next write, and judges no further message until then.
void require_same_replies(OurReceiver& ours, OpenSslReceiver& openssl) {
  const Replies& our_replies = ours.send("reply");
  const Replies& their_replies = openssl.send("reply");
  require(our_replies.plaintext == their_replies.plaintext, "the peer can read what we send");
  require(our_replies.key_updates == their_replies.key_updates, "we update keys when OpenSSL does");
}

}  // namespace

void fuzz(std::string_view input) {
  const size_t choice = take_number(input, 1);
  OpenSslReceiver openssl(kSuites[choice / 2 % kSuites.size()], choice % 2 == 1);
  OurReceiver ours(openssl);
  RecordCipher peer = openssl.sender();
  std::string wire;
  size_t records_without_data = 0;

  for (size_t count = 0; count < kMaxRecords && !input.empty(); ++count) {
    const Record record = read_record(input, peer);
    const Before before{records_without_data, openssl.is_within_message()};
    const std::string earlier = ours.outcome().plaintext;
    wire += record.wire;
    records_without_data = record.has_data ? 0 : records_without_data + 1;
    const Outcome& theirs = openssl.receive(record.wire);
    const Outcome& outcome = ours.receive(record.wire);

    if (const std::optional<int> alert = own_alert(record, before, openssl)) {
      require(outcome == Outcome{earlier, Status::kFailed, alert},
              "we refuse with the alert that RFC 8446 names");
      break;
    }
    if (is_stricter(openssl, theirs)) break;
    require(outcome.plaintext == theirs.plaintext, "the plaintext is OpenSSL's");
    require(outcome.status == theirs.status, "the verdict is OpenSSL's");
    require(outcome.alert == theirs.alert, "the alert is OpenSSL's");
    if (outcome.status != Status::kOpen) break;
    if (openssl.last_message() == SSL3_MT_KEY_UPDATE) {
      peer.update_keys();
      require_same_replies(ours, openssl);
    }
  }

  OurReceiver piecewise(openssl);
  in_pieces(wire, [&](std::string_view piece) { piecewise.receive(piece); });
  require(piecewise.outcome() == ours.outcome(), "it does not matter where reads split records");
}
