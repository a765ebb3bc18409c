#include "printing.h"

#include <iostream>

#include "render/json.h"
#include "render/page.h"
#include "render/text.h"
#include "runtime/runner_session.h"
#include "terminal.h"

namespace whydiff {
namespace {

void print_error(std::string_view message) {
  const std::size_t traceback = message.find(kTracebackFollows);
  std::cerr << "whydiff: " << printable(message.substr(0, traceback)) << '\n';
  if (traceback == std::string_view::npos) return;
  for (const std::string& line : split(message.substr(traceback + kTracebackFollows.size()), '\n')) {
    std::cerr << "  " << printable(line) << '\n';
  }
}

}  // namespace

int deliver(Report report, const Settings& settings, const std::vector<ReportFile>& files) {
  Courier courier;
  if (!report.error.empty()) print_error(report.error);
  courier.write(files, report);
  const bool has_text = !report.findings.empty();
  const std::string brief = has_text ? render_text(report, {}) : "";
  bool is_printed = true;
  if (settings.json != "-" && has_text) {
    is_printed = courier.print(render_text(report, {wants_colour(), settings.verbose}));
  }
  courier.record_in(report);
  if (settings.json == "-") {
    is_printed = courier.print(render_json(report));
  } else if (!settings.json.empty()) {
    courier.write(settings.json, [&] { return render_json(report); });
  }
  for (const std::string& failure : courier.failures) print_error(failure);
  if (!is_printed) std::cerr << brief;
  courier.record_in(report);
  return static_cast<int>(report.verdict());
}

int deliver(const Listing& listing, const Settings& settings) {
  Courier courier;
  courier.print(settings.json == "-" ? render_json(listing) : render_text(listing, {wants_colour(), settings.verbose}));
  if (!settings.json.empty() && settings.json != "-")
    courier.write(settings.json, [&] { return render_json(listing); });
  for (const std::string& failure : courier.failures) print_error(failure);
  return static_cast<int>(courier.failures.empty() ? Verdict::pass : Verdict::inconclusive);
}

}  // namespace whydiff
