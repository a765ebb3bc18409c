#include "outputs.h"

#include <filesystem>
#include <iostream>

#include "core/cancel.h"
#include "core/error.h"
#include "platform/facts.h"
#include "platform/folders.h"
#include "platform/output.h"
#include "platform/storage.h"
#include "platform/system.h"
#include "render/ascend.h"
#include "render/bug_report.h"
#include "render/csv.h"
#include "render/html.h"
#include "render/json.h"
#include "render/soak.h"
#include "reproducer/commit.h"
#include "runtime/spec_syntax.h"

namespace whydiff::python {
namespace {

namespace fs = std::filesystem;

bool is_about_shards(const std::string& verb) { return verb.ends_with("_shards"); }

/// Those of PATH and NAME=PATH.
Names paths_of_inputs(const Arguments& arguments) {
  Names paths;
  for (const std::string& given : arguments.texts("inputs")) {
    paths.insert(paths.end(), {given, given.substr(given.find('=') + 1)});
  }
  return paths;
}

/// What the arguments name for reading. The guard finds out what else is read.
Names named_paths(const std::string& command, const Arguments& arguments) {
  Names paths = paths_of_inputs(arguments);
  paths.insert(paths.end(), {program_path(), file_of_this_code()});
  for (const char* key :
       {"model", "models", "target_model", "map_file", "like", "path", "result", "case", "from_", "backing_files"}) {
    for (const std::string& path : arguments.texts(key)) paths.push_back(path);
  }
  if (arguments.text("from_") == "-") paths.emplace_back("/dev/stdin");
  for (const char* key : {"reference", "target", "on"}) {
    const std::string given = arguments.text(key).value_or("");
    if (command == "compare") {
      paths.insert(paths.end(), {given, given.substr(0, given.rfind('#'))});
    } else if (command != "kernel") {
      const SpecParts spec(given);
      if (spec.runtime == "python") paths.push_back(spec.device);
      for (const auto& [name, value] : spec.settings) paths.push_back(value);
    }
  }
  return paths;
}

/// An executor's tasks read them at a time, or on a machine, that the guard does not see.
void count_inputs_as_read(const Arguments& arguments) {
  for (const std::string& folder : paths_of_inputs(arguments)) {
    std::error_code error;
    fs::recursive_directory_iterator member(folder, fs::directory_options::follow_directory_symlink, error);
    for (; !error && member != fs::recursive_directory_iterator(); member.increment(error)) {
      count_as_read(member->path().string());
    }
  }
}

void require_writable(const std::string& path) {
  if (path.empty() || is_standard_stream(path) || is_pipe_or_device(path)) return;
  const StagedOutput writable(path);
}

void write_report(const std::string& path, const std::string& content) {
  if (!is_standard_stream(path)) return write_file(path, content);
  if (!((path == "/dev/stdout" ? std::cout : std::cerr) << content << std::flush)) {
    throw Error("cannot write to {}. Check the disk or pipe behind it.", path);
  }
}

}  // namespace

void complete(Report& report) {
  add_storage_notes(report.notes);
  commit_reproducer(report, render_bug_report);
}

Outputs::Outputs(const std::string& verb, const Arguments& arguments)
    : command_(is_about_shards(verb) ? "compare" : verb),
      json_{"json=", arguments.path("json"), R"({"schema": 1, "verdict":)"},
      files_{{{"csv=", arguments.path("csv"), "Index,OpType,NPUDump,"}, render_csv},
             {{"html=", arguments.path("html"), "<!doctype html>\n"}, render_html}} {
  std::erase_if(files_, [](const ReportFile& file) { return file.output.path.empty(); });
  const std::string output = arguments.path("output");
  const bool fills_folder = !output.empty() && (verb == "advise" || verb == "soak");
  if (fills_folder && verb == "advise") {
    files_.push_back({{"output=", (fs::path(output) / "advisor_summary.txt").string()},
                      [](const Report& report) { return render_advisor_summary(*report.ascend); }});
  } else if (fills_folder) {
    files_.push_back(
        {{"output=", (fs::path(output) / "throughput_report.txt").string(), "Throughput : "}, [](const Report& report) {
           return report.soak ? std::optional(render_throughput_report(*report.soak)) : std::nullopt;
         }});
  }

  std::vector<Output> outputs;
  if (verb == "dump") outputs = {{"output=", output, "", true}};
  if (verb == "fix") outputs = {{"output=", output}, {"output=", resolved_path(output).string() + ".data"}};
  outputs.push_back({"repro=", arguments.path("repro"), "", true});
  outputs.push_back(json_);
  for (const ReportFile& file : files_) outputs.push_back(file.output);
  guard_.emplace(outputs, named_paths(command_, arguments));
  if (is_about_shards(verb)) count_inputs_as_read(arguments);

  std::error_code error;
  if (fills_folder) fs::create_directories(absolute_path(output), error);
  if (error) throw Error("cannot write in {}: {}. Give output= another folder.", output, error.message());
  require_writable(json_.path);
  for (const ReportFile& file : files_) require_writable(file.output.path);
  check_reproducer_folder({.reproducer = arguments.path("repro")});
}

CommandResult Outputs::guarded(const std::function<CommandResult()>& work, const std::function<bool()>& is_cancelled) {
  try {
    const CancelWhen stopped([&] { return is_cancelled() || guard_->is_breached(); });
    CommandResult result = work();
    guard_->check();
    return result;
  } catch (const std::exception& error) {
    if (is_cancelled()) throw;
    try {
      guard_->check();
    } catch (const Error& refusal) {
      record_error(refusal.what());
      throw;
    }
    record_error(error.what());
    throw;
  }
}

void Outputs::record_error(const std::string& message) {
  if (json_.path.empty() || !guard_->is_expendable(json_.path)) return;
  try {
    write_report(json_.path, render_json(Report{.command = command_, .error = message}));
  } catch (const Error&) {
    // The first error is the one to raise.
  }
}

void Outputs::deliver(Report& report) {
  complete(report);
  // A command that ended in an error may not have come to all its inputs.
  const bool is_whole = report.error.empty();
  std::string failure;
  const auto attempt = [&](const std::string& path, const std::optional<std::string>& content) {
    try {
      if (content) write_report(path, *content);
    } catch (const Error& error) {
      if (report.verdict() == Verdict::pass) report.error = failure = error.what();
      report.notes.emplace_back(PlatformFact{platform_facts::ReportNotWritten{error.what()}});
    }
  };
  for (const ReportFile& file : files_) {
    if (is_whole) attempt(file.output.path, file.render(report));
  }
  if (!json_.path.empty() && (is_whole || guard_->is_expendable(json_.path))) attempt(json_.path, render_json(report));
  // A script that gets a pass would go on to read what was not written.
  if (!failure.empty()) throw Error("{}", failure);
}

void Outputs::deliver(Listing& listing) {
  add_storage_notes(listing.notes);
  if (!json_.path.empty()) write_report(json_.path, render_json(listing));
}

}  // namespace whydiff::python
