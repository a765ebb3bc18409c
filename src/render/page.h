#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace whydiff {

enum class Tone : std::uint8_t { plain, strong, faint, good, bad, doubtful };

/// Text for a terminal. Whatever is added stays text: only the page itself writes escape sequences.
class Page {
 public:
  explicit Page(bool coloured) : coloured_(coloured) {}

  Page& add(std::string_view text, Tone tone = Tone::plain);
  Page& end_line();
  /// Whole lines, indented, and broken at spaces.
  void paragraph(std::string_view text, std::size_t indent, Tone tone = Tone::plain);
  const std::string& text() const { return text_; }

 private:
  bool coloured_;
  std::string text_;
};

/// With control characters, C1 ones included, written as \xNN.
std::string printable(std::string_view text);

}  // namespace whydiff
