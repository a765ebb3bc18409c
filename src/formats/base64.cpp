#include "formats/base64.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/error.h"

namespace whydiff::formats {
namespace {

/// Groups of four characters to decode at a time: text and bytes stay in the second-level cache.
constexpr std::int64_t kGroups = 16 << 10;
constexpr std::uint32_t kInvalid = 1U << 24;

/// For each of a group's four places, each character's bits where they lie among the three little-endian bytes.
constexpr auto kBits = [] {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::array<std::array<std::uint32_t, 256>, 4> tables{};
  for (std::size_t place = 0; place < 4; ++place) {
    tables[place].fill(kInvalid);
    for (std::uint32_t value = 0; value < kAlphabet.size(); ++value) {
      const std::uint32_t group = value << (18 - 6 * place);
      tables[place][kAlphabet[value]] = group >> 16 | (group & 0xff00) | (group & 0xff) << 16;
    }
  }
  return tables;
}();

/// Writes one byte past the last group's. False if a character is not base64.
bool decode(const unsigned char* text, std::int64_t groups, unsigned char* bytes) {
  std::uint32_t seen = 0;
  for (std::int64_t i = 0; i < groups; ++i, text += 4, bytes += 3) {
    const std::uint32_t group = kBits[0][text[0]] | kBits[1][text[1]] | kBits[2][text[2]] | kBits[3][text[3]];
    std::memcpy(bytes, &group, sizeof group);
    seen |= group;
  }
  return seen < kInvalid;
}

}  // namespace

std::int64_t decoded_size(std::string_view base64) {
  if (base64.size() < 4) return 0;
  return std::ssize(base64) / 4 * 3 - base64.ends_with('=') - base64.ends_with("==");
}

ReadBytes base64_bytes(ReadBytes text, std::int64_t offset, std::int64_t size, std::string origin) {
  return [text = std::move(text), offset, size, origin = std::move(origin)](std::int64_t first, void* destination,
                                                                            std::size_t count) {
    std::array<unsigned char, 4 * kGroups> characters;
    std::array<unsigned char, 3 * kGroups + 1> bytes;
    const std::int64_t end = first + static_cast<std::int64_t>(count);
    for (std::int64_t at = first; at < end;) {
      const std::int64_t group = at / 3;
      const std::int64_t groups = std::min(kGroups, (end + 2) / 3 - group);
      text(offset + 4 * group, characters.data(), 4 * groups);
      const std::int64_t padding = std::max<std::int64_t>(3 * (group + groups) - size, 0);
      std::fill_n(characters.begin() + 4 * groups - padding, padding, 'A');
      if (!decode(characters.data(), groups, bytes.data())) {
        throw Error("{} is damaged: its values are not base64. Write it again, with a recent Polygraphy.", origin);
      }
      const std::int64_t length = std::min(end, 3 * (group + groups)) - at;
      std::memcpy(static_cast<char*>(destination) + (at - first), bytes.data() + at % 3, length);
      at += length;
    }
  };
}

}  // namespace whydiff::formats
