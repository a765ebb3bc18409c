#include "protocol/protocol.h"

#include <cstring>
#include <nlohmann/json.hpp>

namespace whydiff::protocol {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TensorRecord, name, type, shape, offset, bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Message, verb, settings, config, names, tensors)

std::string encode(const Message& message) {
  std::string bytes(sizeof(std::uint64_t), '\0');
  nlohmann::json::to_cbor(message, bytes);
  const std::uint64_t length = bytes.size() - sizeof length;
  std::memcpy(bytes.data(), &length, sizeof length);
  return bytes;
}

Message decode(const std::string& bytes) { return nlohmann::json::from_cbor(bytes).get<Message>(); }

}  // namespace whydiff::protocol
