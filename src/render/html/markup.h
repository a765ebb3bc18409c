#pragma once

#include <string>
#include <string_view>

#include "render/page.h"

namespace whydiff::html {

/// As text, both between tags and in a quoted attribute.
std::string escaped(std::string_view text);

/// A page whose text is HTML, so that what is written for the terminal serves here too.
class HtmlPage final : public Page {
 public:
  HtmlPage() : Page(false) {}

  Page& add(std::string_view text, Tone tone = Tone::plain) override;
  Page& end_line() override;
  void paragraph(std::string_view text, std::size_t indent, Tone tone = Tone::plain) override;
  void command(std::string_view line) override;
  void table(const std::vector<TableRow>& rows) override;

 private:
  std::string line_;
  bool is_aligned_ = false;
};

/// A titled part of the report; nothing if `body` is empty. Only `body` is markup.
std::string section(std::string_view title, std::string_view caption, const std::string& body);

}  // namespace whydiff::html
