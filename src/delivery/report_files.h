#pragma once

#include <functional>

#include "findings/report.h"
#include "platform/guard.h"

// `flag` is what the front calls the option. An empty path or folder means that it was not given.
namespace whydiff {

/// A file that is made from the report, once the work is done.
struct ReportFile {
  Output output;
  std::function<std::string(const Report&)> render;
  bool makes_folder = false;
  std::function<bool(const Report&)> applies_to = [](const Report&) { return true; };
};

Output json_file(const std::string& flag, const std::string& path);
ReportFile csv_file(const std::string& flag, const std::string& path);
ReportFile html_file(const std::string& flag, const std::string& path);
ReportFile advisor_summary_in(const std::string& flag, const std::string& folder);
ReportFile throughput_report_in(const std::string& flag, const std::string& folder);
/// An ONNX file and its weights.
std::vector<Output> model_files(const std::string& flag, const std::string& path);

/// Adds the notes about storage, and makes the reproducer appear.
void complete(Report& report);

/// Writes reports, and keeps what went wrong, so that one failure stops nothing else.
class Courier {
 public:
  void write(const std::string& path, const std::function<std::string()>& content);
  /// None is written after an error.
  void write(const std::vector<ReportFile>& files, const Report& report);
  /// To standard output.
  bool print(const std::string& text);
  /// Notes the new failures. They turn a pass into an error, since a script would go on to read what was not written.
  void record_in(Report& report);

  Names failures;

 private:
  std::size_t recorded_ = 0;
};

}  // namespace whydiff
