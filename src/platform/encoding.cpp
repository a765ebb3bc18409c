#include "platform/encoding.h"

#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>

#include <algorithm>

#include "core/error.h"

namespace whydiff {
namespace {

struct Appender {
  using Ch = char;
  void Put(char byte) const { text.push_back(byte); }
  std::string& text;
};

struct Decoded {
  std::string_view text;
  bool was_utf16 = false;
  bool is_whole = true;
};

Decoded decoded(std::string_view bytes, std::string& storage) {
  using namespace rapidjson;
  MemoryStream stream(bytes.data(), bytes.size());
  // It reads the mark, and one unit ahead.
  AutoUTFInputStream<unsigned, MemoryStream> units(stream);
  if (!units.HasBOM()) return {bytes};
  if (units.GetType() == kUTF8) return {bytes.substr(stream.Tell() - 1)};
  storage.clear();
  storage.reserve(bytes.size() / 2);
  Appender appender{storage};
  bool is_valid = true;
  while (is_valid && units.Peek() != 0) is_valid = Transcoder<AutoUTF<unsigned>, UTF8<>>::Transcode(units, appender);
  return {storage, true, is_valid && stream.Tell() == bytes.size() && bytes.size() % 2 == 0};
}

std::int64_t last_line_of(std::string_view text) { return std::ranges::count(text, '\n') + 1; }

}  // namespace

std::string_view valid_start(std::string_view text) {
  const auto is_ascii = [](char byte) { return static_cast<signed char>(byte) > 0; };
  for (std::size_t at = 0;;) {
    at = std::find_if_not(text.begin() + at, text.end(), is_ascii) - text.begin();
    rapidjson::MemoryStream rest(text.data() + at, text.size() - at);
    unsigned character = 0;
    if (!rapidjson::UTF8<>::Decode(rest, &character) || character == 0) return text.substr(0, at);
    at += rest.Tell();
  }
}

std::string_view decode_text(std::string_view bytes, const std::string& origin, std::string& storage) {
  const auto [text, was_utf16, is_whole] = decoded(bytes, storage);
  if (!is_whole) {
    throw Error("{} is not valid UTF-16 from line {} on. Copy it again, or save it as UTF-8.", origin,
                last_line_of(text));
  }
  const std::string_view valid = was_utf16 ? text : valid_start(text);
  if (valid.size() == text.size()) return text;
  if (text.find('\0') != std::string_view::npos) {
    throw Error(
        "{} is not text: it is a workbook or another binary file, or UTF-16 without a byte order mark. Save it as "
        "plain text in UTF-8; from a spreadsheet, as CSV.",
        origin);
  }
  throw Error(
      "{}, line {}: the text is neither UTF-8 nor UTF-16, but in a code page such as Windows-1252 or GBK. Save it as "
      "UTF-8.",
      origin, last_line_of(valid));
}

std::string_view skim_text(std::string_view bytes, std::string& storage) { return decoded(bytes, storage).text; }

std::string read_text(const File& file) {
  std::string storage;
  return std::string(decode_text(file.read_all(), file.name(), storage));
}

}  // namespace whydiff
