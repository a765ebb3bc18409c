#include "render/page.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "platform/encoding.h"

namespace whydiff {
namespace {

constexpr std::size_t kWidth = 110;
/// A longer cell pushes its own row aside, and not the whole column.
constexpr std::size_t kWidestColumn = 60;
constexpr std::array<std::string_view, 6> kEscapes{"", "\033[1m", "\033[2m", "\033[1;32m", "\033[1;31m", "\033[1;33m"};

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  // Where the stretch of UTF-8 ends that `i` is in.
  std::size_t valid_end = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (i >= valid_end) valid_end = i + valid_start(text.substr(i)).size();
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool starts_c1 = byte == 0xc2 && i < valid_end && static_cast<unsigned char>(text[i + 1]) < 0xa0;
    if (i < valid_end && byte >= 0x20 && byte != 0x7f && !starts_c1) {
      result += text[i];
      continue;
    }
    result += fmt::format("\\x{:02x}", byte);
    if (starts_c1) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[++i]));
  }
  return result;
}

Page& Page::add(std::string_view text, Tone tone) {
  const std::string_view escape = coloured_ ? kEscapes.at(static_cast<std::size_t>(tone)) : "";
  text_.append(escape).append(printable(text)).append(escape.empty() ? "" : "\033[0m");
  return *this;
}

Page& Page::end_line() {
  text_ += '\n';
  return *this;
}

void Page::paragraph(std::string_view text, std::size_t indent, Tone tone) {
  for (std::size_t margin = indent; !text.empty(); margin = indent + 2) {
    std::size_t length = text.size();
    if (margin + length > kWidth) length = text.rfind(' ', kWidth - margin);
    if (length == std::string_view::npos || length == 0) length = std::min(text.find(' ', 1), text.size());
    add(std::string(margin, ' ')).add(text.substr(0, length), tone).end_line();
    text.remove_prefix(std::min(length + 1, text.size()));
  }
}

void Page::command(std::string_view line) { add("    ").add(line, Tone::strong).end_line(); }

void Page::table(const std::vector<TableRow>& rows) {
  std::vector<std::size_t> widths(rows[0].cells.size());
  for (const TableRow& row : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i)
      widths[i] = std::clamp(row.cells[i].size(), widths[i], kWidestColumn);
  }
  end_line();
  for (const TableRow& row : rows) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) {
      line += fmt::format("{:{}}  ", row.cells[i], widths[i]);
    }
    line.erase(line.find_last_not_of(' ') + 1);
    add(line, &row == rows.data() ? Tone::strong : row.tone).end_line();
  }
}

}  // namespace whydiff
