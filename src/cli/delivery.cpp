#include "delivery.h"

#include <fmt/core.h>

#include <cstring>
#include <iostream>

#include "platform/facts.h"
#include "platform/output.h"
#include "render/csv.h"
#include "render/html.h"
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

/// Tries each write, and keeps what went wrong.
class Courier {
 public:
  void write(const std::string& path, const std::function<std::string()>& content) {
    try {
      if (!is_standard_stream(path)) return write_file(path, content());
      if (path == "/dev/stdout") {
        print(content());
      } else {
        std::cerr << content();
      }
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }

  bool print(const std::string& text) {
    if (std::cout << text << std::flush) return true;
    fail(fmt::format("cannot write to standard output: {}. Check the disk or pipe behind it.", std::strerror(errno)));
    return false;
  }

  Names failures;

 private:
  void fail(const std::string& message) {
    print_error(message);
    failures.push_back(message);
  }
};

/// A script that sees a pass would go on to read what was not written.
void record(Names& failures, Report& report) {
  if (!failures.empty() && report.verdict() == Verdict::pass) report.error = failures.front();
  for (const std::string& error : failures) {
    report.notes.emplace_back(PlatformFact{platform_facts::ReportNotWritten{error}});
  }
  failures.clear();
}

}  // namespace

std::vector<ReportFile> report_files(const Command& command, const Settings& settings) {
  std::vector<ReportFile> files = command.reports();
  files.push_back({{"--csv", settings.csv, "Index,OpType,NPUDump,"}, render_csv});
  files.push_back({{"--html", settings.html, "<!doctype html>\n"}, render_html});
  std::erase_if(files, [](const ReportFile& file) { return file.output.path.empty(); });
  return files;
}

Output json_output(const Settings& settings) {
  return {"--json", settings.json == "-" ? "" : settings.json, R"({"schema": 1, "verdict":)"};
}

int deliver(Report report, const Settings& settings, const std::vector<ReportFile>& files) {
  Courier courier;
  if (!report.error.empty()) print_error(report.error);
  for (const ReportFile& file : files) {
    if (report.error.empty() && file.applies_to(report)) {
      courier.write(file.output.path, [&] { return file.render(report); });
    }
  }
  const bool has_text = !report.findings.empty();
  const std::string brief = has_text ? render_text(report, {}) : "";
  bool is_printed = true;
  if (settings.json != "-" && has_text) {
    is_printed = courier.print(render_text(report, {wants_colour(), settings.verbose}));
  }
  record(courier.failures, report);
  if (settings.json == "-") {
    is_printed = courier.print(render_json(report));
  } else if (!settings.json.empty()) {
    courier.write(settings.json, [&] { return render_json(report); });
  }
  if (!is_printed) std::cerr << brief;
  record(courier.failures, report);
  return static_cast<int>(report.verdict());
}

int deliver(const Listing& listing, const Settings& settings) {
  Courier courier;
  courier.print(settings.json == "-" ? render_json(listing) : render_text(listing, {wants_colour(), settings.verbose}));
  if (!json_output(settings).path.empty()) courier.write(settings.json, [&] { return render_json(listing); });
  return static_cast<int>(courier.failures.empty() ? Verdict::pass : Verdict::inconclusive);
}

}  // namespace whydiff
