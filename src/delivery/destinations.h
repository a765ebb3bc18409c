#pragma once

#include "delivery/report_files.h"

namespace whydiff {

/// All that one command writes. Nothing that it reads is replaced.
class Destinations {
 public:
  /// `own` are those that the work itself writes. Throws if a path is plainly one of the inputs or another output, or
  /// if the JSON cannot be written.
  Destinations(std::vector<Output> own, Output json, std::vector<ReportFile> files, const Names& inputs);

  /// Before work that may take hours. It is apart from the constructor, so that its error can go into the JSON.
  void require_writable_files() const;
  /// Does the work, and ends it with an error once a file that would be replaced has been read.
  void guard(const std::function<void()>& work, const std::function<bool()>& is_cancelled);

  const std::vector<ReportFile>& files() const { return files_; }
  /// "" if there is none. A command that ended in an error may not have come to all its inputs, so it replaces only an
  /// older report.
  std::string json_path(bool is_error) const;

 private:
  Output json_;
  std::vector<ReportFile> files_;
  std::optional<Guard> guard_;
};

}  // namespace whydiff
