#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/text.h"

namespace whydiff {

enum class Tone : std::uint8_t { plain, strong, faint, good, bad, doubtful };

struct TableRow {
  Names cells;
  Tone tone = Tone::plain;
};

/// Text for a terminal. Whatever is added stays text: only the page itself writes escape sequences.
class Page {
 public:
  explicit Page(bool coloured) : coloured_(coloured) {}
  virtual ~Page() = default;

  virtual Page& add(std::string_view text, Tone tone = Tone::plain);
  virtual Page& end_line();
  /// Whole lines, indented, and broken at spaces.
  virtual void paragraph(std::string_view text, std::size_t indent, Tone tone = Tone::plain);
  /// On one line however long, so that it can be copied.
  virtual void command(std::string_view line);
  /// After an empty line. The first row is the heading.
  virtual void table(const std::vector<TableRow>& rows);
  const std::string& text() const { return text_; }

 protected:
  std::string text_;

 private:
  bool coloured_;
};

/// With control characters, C1 ones included, and bytes that are not UTF-8 written as \xNN.
std::string printable(std::string_view text);

}  // namespace whydiff
