#include "render/html/markup.h"

#include <fmt/core.h>

#include <array>
#include <utility>

namespace whydiff::html {
namespace {

std::string_view class_of(Tone tone) {
  constexpr std::array<std::string_view, 6> kClasses{"plain", "strong", "faint", "good", "bad", "doubtful"};
  return kClasses.at(static_cast<std::size_t>(tone));
}

}  // namespace

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : printable(text)) {
    const bool is_markup = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    result += is_markup ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return result;
}

Page& HtmlPage::add(std::string_view text, Tone tone) {
  is_aligned_ = is_aligned_ || text.find("   ") != std::string_view::npos ||
                (line_.empty() && (text.starts_with(' ') || text.ends_with("  ")));
  line_ += fmt::format(R"(<span class="{}">{}</span>)", class_of(tone), escaped(text));
  return *this;
}

Page& HtmlPage::end_line() {
  if (!line_.empty()) text_ += fmt::format("<div class=\"{}\">{}</div>\n", is_aligned_ ? "aligned" : "line", line_);
  line_.clear();
  is_aligned_ = false;
  return *this;
}

void HtmlPage::paragraph(std::string_view text, std::size_t /*indent*/, Tone tone) {
  text_ += fmt::format("<p class=\"{}\">{}</p>\n", class_of(tone), escaped(text));
}

void HtmlPage::command(std::string_view line) {
  text_ += fmt::format("<pre class=\"command\">{}</pre>\n", escaped(line));
}

void HtmlPage::table(const std::vector<TableRow>& rows) {
  text_ += "<div class=\"scroll\"><table>\n";
  for (const TableRow& row : rows) {
    text_ += fmt::format("<tr class=\"{}\">", class_of(row.tone));
    for (const std::string& cell : row.cells)
      text_ += fmt::format("<{0}>{1}</{0}>", &row == rows.data() ? "th" : "td", escaped(cell));
    text_ += "</tr>\n";
  }
  text_ += "</table></div>\n";
}

std::string section(std::string_view title, std::string_view caption, const std::string& body) {
  if (body.empty()) return "";
  return fmt::format("<section>\n<h2>{}</h2>\n{}{}</section>\n", escaped(title),
                     caption.empty() ? "" : fmt::format("<p class=\"faint\">{}</p>\n", escaped(caption)), body);
}

}  // namespace whydiff::html
