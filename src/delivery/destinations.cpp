#include "delivery/destinations.h"

#include "core/cancel.h"
#include "core/error.h"
#include "delivery/named_paths.h"
#include "platform/folders.h"
#include "platform/output.h"
#include "platform/system.h"

namespace whydiff {
namespace {

void require_writable(const Output& output, bool makes_folder) {
  const std::string& path = output.path;
  if (path.empty() || is_standard_stream(path) || is_pipe_or_device(path)) return;
  std::error_code error;
  if (makes_folder) std::filesystem::create_directories(absolute_path(path).parent_path(), error);
  if (error) throw Error("cannot write {}: {}. Give {} another folder.", path, error.message(), output.flag);
  const StagedOutput writable(path);
}

}  // namespace

Destinations::Destinations(std::vector<Output> own, Output json, std::vector<ReportFile> files, const Names& inputs)
    : json_(std::move(json)), files_(std::move(files)) {
  std::erase_if(files_, [](const ReportFile& file) { return file.output.path.empty(); });
  own.push_back(json_);
  for (const ReportFile& file : files_) own.push_back(file.output);
  guard_.emplace(own, followed_by(inputs, {program_path(), file_of_this_code()}));
  require_writable(json_, false);
}

void Destinations::require_writable_files() const {
  for (const ReportFile& file : files_) require_writable(file.output, file.makes_folder);
}

void Destinations::guard(const std::function<void()>& work, const std::function<bool()>& is_cancelled) {
  try {
    const CancelWhen stopped([&] { return is_cancelled() || guard_->is_breached(); });
    work();
  } catch (const std::exception&) {
    guard_->check();
    throw;
  }
  guard_->check();
}

std::string Destinations::json_path(bool is_error) const {
  return is_error && !guard_->is_expendable(json_.path) ? "" : json_.path;
}

}  // namespace whydiff
