#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

// Protocol Buffers' wire form, read in place. The library would copy each tensor, and stops at 2 GiB.
namespace whydiff {

struct Field {
  std::uint64_t number = 0;
  bool is_varint = false;
  std::uint64_t value = 0;
  /// The content of a string, a message, a packed list or a fixed-width number; for a varint, its own bytes.
  std::string_view bytes;
  /// With its tag, which makes it a message of its own.
  std::string_view whole;
};

[[noreturn]] void refuse_message(const std::string& origin);

/// Throws, blaming `origin`, if the message is cut short or is none.
void for_each_field(std::string_view message, const std::string& origin,
                    const std::function<void(const Field&)>& visit);

/// The numbers of a repeated integer field, packed or not.
void for_each_varint(const Field& field, const std::string& origin, const std::function<void(std::uint64_t)>& visit);

}  // namespace whydiff
