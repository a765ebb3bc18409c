#include <filesystem>
#include <optional>

#include "arguments.h"
#include "core/cancel.h"
#include "core/parallel.h"
#include "delivery.h"
#include "findings/facts/reproducer.h"
#include "platform/folders.h"
#include "platform/heap.h"
#include "platform/output.h"
#include "platform/storage.h"
#include "platform/system.h"
#include "render/bug_report.h"
#include "reproducer/commit.h"
#include "runtime/remote/link.h"
#include "shared_flags.h"
#include "terminal.h"

namespace whydiff {
namespace {

/// Before work that may take hours.
void require_writable(const Output& output, bool makes_folder) {
  const std::string& path = output.path;
  if (path.empty() || is_standard_stream(path) || is_pipe_or_device(path)) return;
  std::error_code error;
  if (makes_folder) std::filesystem::create_directories(absolute_path(path).parent_path(), error);
  if (error) throw Error("cannot write {}: {}. Give {} another folder.", path, error.message(), output.flag);
  const StagedOutput writable(path);
}

class Program {
 public:
  int run(const Names& words) {
    if (wants_json_output(words)) settings_.json = "-";
    const auto [command, given] = parse_arguments(words);
    if (!command) return 0;
    name_ = command->name;
    const std::vector<ReportFile> files = report_files(*command, *given);
    std::vector<Output> outputs = command->outputs();
    outputs.push_back({"--repro", given->options.reproducer, "", true});
    outputs.push_back(json_output(*given));
    for (const ReportFile& file : files) outputs.push_back(file.output);
    guard_.emplace(outputs, followed_by(command->inputs(), {program_path()}));

    require_writable(json_output(*given), false);
    settings_ = *given;
    for (const ReportFile& file : files) require_writable(file.output, file.makes_folder);
    check_reproducer_folder(settings_.options);

    CommandResult outcome = execute(*command);
    std::visit([](auto& result) { add_storage_notes(result.notes); }, outcome);
    if (const Listing* listing = std::get_if<Listing>(&outcome)) return deliver(*listing, settings_);
    auto& report = std::get<Report>(outcome);
    commit_reproducer(report, render_bug_report);
    if (report.model.empty() && !settings_.options.reproducer.empty()) {
      report.notes.emplace_back(ReproducerFact{reproducer_facts::NotWritten{reproducer_facts::Obstacle::no_model}});
    }
    return finish(std::move(report), files);
  }

  int fail(const std::string& message) {
    Report report{name_};
    report.error = message;
    return finish(std::move(report), {});
  }

 private:
  CommandResult execute(Command& command) {
    set_thread_count(settings_.threads);
    const ProgressLine progress;
    const KeptLinks links;
    const CancelWhen breached([&] { return guard_->is_breached(); });
    std::optional<CommandResult> outcome;
    try {
      outcome = command.execute(settings_);
    } catch (const std::exception&) {
      guard_->check();
      throw;
    }
    guard_->check();
    return std::move(*outcome);
  }

  int finish(Report report, const std::vector<ReportFile>& files) {
    if (!report.error.empty() && guard_ && !guard_->is_expendable(settings_.json)) settings_.json.clear();
    return deliver(std::move(report), settings_, files);
  }

  std::string name_;
  /// Until the paths have been checked, only standard output is safe to report an error to.
  Settings settings_;
  std::optional<Guard> guard_;
};

}  // namespace
}  // namespace whydiff

int main(int argc, char** argv) {
  using namespace whydiff;
  Program program;
  try {
    const Names words = start_program(argc, argv);
    clean_up_on_interrupt();
    keep_freed_memory();
    return program.run(words);
  } catch (const std::bad_alloc&) {
    return program.fail("out of memory. Use smaller inputs, or a lower --memory.");
  } catch (const std::exception& error) {
    return program.fail(error.what());
  }
}
