#include "ir/onnx/wire.h"

#include "core/error.h"

namespace whydiff {
namespace {

std::uint64_t take_varint(std::string_view& rest, const std::string& origin) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64 && !rest.empty(); shift += 7) {
    const std::uint64_t byte = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(1);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return value;
  }
  refuse_message(origin);
}

}  // namespace

void refuse_message(const std::string& origin) {
  throw Error("{} is truncated, damaged or in another format than its name says. Copy or write it again.", origin);
}

void for_each_field(std::string_view message, const std::string& origin,
                    const std::function<void(const Field&)>& visit) {
  enum WireType : std::uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };
  while (!message.empty()) {
    const std::string_view from_tag = message;
    const std::uint64_t tag = take_varint(message, origin);
    Field field{tag >> 3, (tag & 7) == kVarint};
    std::uint64_t length = 0;
    switch (tag & 7) {
      case kVarint: {
        std::string_view rest = message;
        field.value = take_varint(rest, origin);
        length = message.size() - rest.size();
        break;
      }
      case kFixed64: length = 8; break;
      case kDelimited: length = take_varint(message, origin); break;
      case kFixed32: length = 4; break;
      default: refuse_message(origin);
    }
    if (field.number == 0 || length > message.size()) refuse_message(origin);
    field.bytes = message.substr(0, length);
    message.remove_prefix(length);
    field.whole = from_tag.substr(0, from_tag.size() - message.size());
    visit(field);
  }
}

void for_each_varint(const Field& field, const std::string& origin, const std::function<void(std::uint64_t)>& visit) {
  for (std::string_view rest = field.bytes; !rest.empty();) visit(take_varint(rest, origin));
}

}  // namespace whydiff
