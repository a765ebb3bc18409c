#include "delivery/report_files.h"

#include <fmt/core.h>

#include <cstring>
#include <iostream>

#include "platform/facts.h"
#include "platform/folders.h"
#include "platform/output.h"
#include "platform/storage.h"
#include "render/ascend.h"
#include "render/bug_report.h"
#include "render/csv.h"
#include "render/html.h"
#include "render/soak.h"
#include "reproducer/commit.h"

namespace whydiff {
namespace {

std::string member_of(const std::string& folder, const char* name) {
  return folder.empty() ? "" : (std::filesystem::path(folder) / name).string();
}

}  // namespace

Output json_file(const std::string& flag, const std::string& path) {
  return {flag, path, R"({"schema": 1, "verdict":)"};
}

ReportFile csv_file(const std::string& flag, const std::string& path) {
  return {{flag, path, "Index,OpType,NPUDump,"}, render_csv};
}

ReportFile html_file(const std::string& flag, const std::string& path) {
  return {{flag, path, "<!doctype html>\n"}, render_html};
}

ReportFile advisor_summary_in(const std::string& flag, const std::string& folder) {
  const auto render = [](const Report& report) { return render_advisor_summary(*report.ascend); };
  return {{flag, member_of(folder, "advisor_summary.txt")}, render, true};
}

ReportFile throughput_report_in(const std::string& flag, const std::string& folder) {
  const auto render = [](const Report& report) { return render_throughput_report(*report.soak); };
  const auto has_stream = [](const Report& report) { return report.soak != nullptr; };
  return {{flag, member_of(folder, "throughput_report.txt"), "Throughput : "}, render, true, has_stream};
}

std::vector<Output> model_files(const std::string& flag, const std::string& path) {
  if (path.empty()) return {};
  return {{flag, path}, {flag, resolved_path(path).string() + ".data"}};
}

void complete(Report& report) {
  add_storage_notes(report.notes);
  commit_reproducer(report, render_bug_report);
}

void Courier::write(const std::string& path, const std::function<std::string()>& content) {
  try {
    if (!is_standard_stream(path)) return write_file(path, content());
    if (path == "/dev/stdout") {
      print(content());
    } else {
      std::cerr << content();
    }
  } catch (const std::exception& error) {
    failures.emplace_back(error.what());
  }
}

void Courier::write(const std::vector<ReportFile>& files, const Report& report) {
  for (const ReportFile& file : files) {
    if (report.error.empty() && file.applies_to(report)) write(file.output.path, [&] { return file.render(report); });
  }
}

bool Courier::print(const std::string& text) {
  if (std::cout << text << std::flush) return true;
  failures.push_back(
      fmt::format("cannot write to standard output: {}. Check the disk or pipe behind it.", std::strerror(errno)));
  return false;
}

void Courier::record_in(Report& report) {
  for (; recorded_ < failures.size(); ++recorded_) {
    if (report.verdict() == Verdict::pass) report.error = failures[recorded_];
    report.notes.emplace_back(PlatformFact{platform_facts::ReportNotWritten{failures[recorded_]}});
  }
}

}  // namespace whydiff
