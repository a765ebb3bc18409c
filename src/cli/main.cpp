#include <malloc.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "arguments.h"
#include "core/error.h"
#include "core/output.h"
#include "core/parallel.h"
#include "core/same_file.h"
#include "render/csv.h"
#include "render/html.h"
#include "render/json.h"
#include "render/page.h"
#include "render/text.h"
#include "runtime/runner_session.h"
#include "shared_flags.h"
#include "terminal.h"

namespace whydiff {
namespace {

namespace fs = std::filesystem;

/// A replay frees and allocates tensors of the same sizes thousands of times, and fresh pages are slow.
void keep_freed_memory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 128 << 20);
}

/// Refuses a report path that would replace an input or cannot be written, before any work is done.
void check_report_path(const std::string& flag, const std::string& path, const Names& inputs) {
  if (path.empty() || fs::is_other(path)) return;
  // Weights lie beside a model, and tensors inside a dump, under names that are not on the command line.
  const std::string extension = lower_case(fs::path(path).extension().string());
  const Names kDataExtensions{".npy", ".npz", ".bin", ".raw", ".pb", ".tensorproto", ".safetensors", ".onnx"};
  const bool holds_data = std::ranges::count(kDataExtensions, extension) > 0 || extension.ends_with("data") ||
                          fs::path(path).filename() == "whydiff-dump.json";
  if (fs::is_directory(path) || (fs::exists(path) && holds_data) || is_one_of_files(path, inputs)) {
    throw Error(
        "{} {} would replace a folder, another file of this command, or a file of tensors or of a model. Choose "
        "another path.",
        flag, path);
  }
  const StagedOutput writable(path);
}

template <typename Result>
void print(const Result& result, const Settings& settings, bool has_text) {
  if (settings.json == "-") {
    std::cout << render_json(result);
  } else {
    if (has_text) std::cout << render_text(result, {wants_colour(), settings.verbose});
    std::cout.flush();
    if (!settings.json.empty()) write_file(settings.json, render_json(result));
  }
  if (!std::cout.flush()) throw Error("cannot write to standard output. Check the disk or pipe behind it.");
}

void print_error(std::string_view message) {
  const std::size_t traceback = message.find(kTracebackFollows);
  std::cerr << "whydiff: " << printable(message.substr(0, traceback)) << '\n';
  if (traceback == std::string_view::npos) return;
  for (const std::string& line : split(message.substr(traceback + kTracebackFollows.size()), '\n')) {
    std::cerr << "  " << printable(line) << '\n';
  }
}

int finish(const Report& report, const Settings& settings) {
  if (!report.error.empty()) print_error(report.error);
  if (report.error.empty() && !settings.csv.empty()) write_file(settings.csv, render_csv(report));
  if (report.error.empty() && !settings.html.empty()) write_file(settings.html, render_html(report));
  print(report, settings, !report.findings.empty());
  return static_cast<int>(report.verdict());
}

int finish(const Listing& listing, const Settings& settings) {
  print(listing, settings, true);
  return 0;
}

Outcome execute(Command& command, const Settings& settings) {
  set_thread_count(settings.threads);
  const ProgressLine progress;
  Outcome outcome = command.execute(settings);
  Report* report = std::get_if<Report>(&outcome);
  if (report != nullptr && report->model.empty() && !settings.options.reproducer.empty()) {
    report->notes.emplace_back("No reproducer was written: that needs --model.");
  }
  return outcome;
}

int report_error(const std::string& command, const std::string& message, const Settings& settings) {
  Report report{command};
  report.error = message;
  try {
    return finish(report, settings);
  } catch (const std::exception&) {
    // The message is already on standard error.
    return static_cast<int>(Verdict::inconclusive);
  }
}

}  // namespace
}  // namespace whydiff

int main(int argc, char** argv) {
  using namespace whydiff;
  std::string name;
  // Until a path has been checked, only standard output is safe to report an error to.
  Settings settings;
  try {
    if (wants_json_output(argc, argv)) settings.json = "-";
    clean_up_on_interrupt();
    keep_freed_memory();
    const auto [command, given] = parse_arguments(argc, argv);
    if (!command) return 0;
    name = command->name;
    if (given->json != "-") check_report_path("--json", given->json, command->inputs());
    settings = *given;
    check_report_path("--csv", settings.csv, followed_by(command->inputs(), {settings.json}));
    check_report_path("--html", settings.html, followed_by(command->inputs(), {settings.json, settings.csv}));
    check_reproducer_folder(settings.options);
    return std::visit([&](const auto& result) { return finish(result, settings); }, execute(*command, settings));
  } catch (const std::bad_alloc&) {
    return report_error(name, "out of memory. Use smaller inputs, or a lower --memory.", settings);
  } catch (const std::exception& error) {
    return report_error(name, error.what(), settings);
  }
}
