#include <fmt/core.h>

#include "html_assets.h"
#include "render/html.h"
#include "render/html/figures.h"
#include "render/html/markup.h"
#include "render/sections.h"

namespace whydiff {
namespace {

using html::HtmlPage;
using html::section;

/// Later findings start folded, so that the root cause's pictures are near.
constexpr std::size_t kOpenFindings = 2;

std::string findings(const Report& report) {
  std::string text;
  for (std::size_t i = 0; i < report.findings.size(); ++i) {
    if (i == kOpenFindings)
      text += fmt::format("<details><summary>{}</summary>\n", counted(report.findings.size() - i, "further finding"));
    HtmlPage page;
    add_finding(report, report.findings[i], page);
    text += fmt::format("<section class=\"finding {}\">\n{}</section>\n", name_of(verdict_of(report.findings[i].cause)),
                        page.text());
  }
  return text + (report.findings.size() > kOpenFindings ? "</details>\n" : "");
}

std::string body(const Report& report) {
  constexpr TextStyle kEverything{false, true};
  HtmlPage headline;
  add_headline(report, headline);
  HtmlPage results;
  for_each_section(report, [&](const auto& part) { add_text(part, kEverything, results); });
  HtmlPage coverage;
  add_coverage(report, {}, coverage);
  if (!report.model.empty()) coverage.paragraph("model: " + report.model, 0, Tone::faint);
  const std::string checked = section("What was checked", "", coverage.text());
  const std::string outcome = section(report.doctor       ? "Devices"
                                      : report.generation ? "The texts"
                                      : report.reproducer ? "Reproducer"
                                      : report.fix        ? "Changes"
                                                          : "Results",
                                      "", results.text());
  // What a pass covers, and what `fix` changed, matter more than any chart.
  const bool leads_with_checks = report.verdict() == Verdict::pass && !findings_come_last(report);
  return fmt::format("<header class=\"{}\">{}</header>\n", name_of(report.verdict()), headline.text()) +
         (findings_come_last(report) ? "" : findings(report)) + (report.fix ? outcome : "") +
         (leads_with_checks ? checked : "") + html::generation_charts(report) + html::quantization_charts(report) +
         html::separation_chart(report) + html::request_charts(report) + (report.fix ? "" : outcome) +
         (findings_come_last(report) ? findings(report) : "") + html::error_charts(report) +
         html::graph_figure(report) + html::heat_map_figure(report) + html::magnitude_chart(report) +
         html::tensor_table(report) + (leads_with_checks ? "" : checked);
}

}  // namespace

std::string render_html(const Report& report) {
  const std::string content = body(report);
  const bool has_charts = content.find("<div class=\"chart\">") != std::string::npos;
  return fmt::format(R"(<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>whydiff {}: {}</title>
<style>{}</style>
<main>
{}<noscript>The charts and the table of tensors need JavaScript.</noscript>
<footer>whydiff {}</footer>
</main>
<script>{}</script>
<script>{}</script>
</html>
)",
                     html::escaped(report.command), name_of(report.verdict()), html::kStyle, content, WHYDIFF_VERSION,
                     has_charts ? html::kChartLibrary : "", html::kScript);
}

}  // namespace whydiff
