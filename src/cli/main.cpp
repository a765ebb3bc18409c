#include <malloc.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

#include "arguments.h"
#include "core/error.h"
#include "core/output.h"
#include "core/parallel.h"
#include "diagnose/live.h"
#include "render/json.h"
#include "render/page.h"
#include "render/text.h"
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
void check_report_path(Arguments& arguments) {
  if (arguments.json.empty() || arguments.json == "-" || fs::is_other(arguments.json)) return;
  const std::string path = std::exchange(arguments.json, "");
  Names inputs{arguments.run.model,      arguments.run.target_model, arguments.compare.reference,
               arguments.compare.target, arguments.compare.model,    arguments.compare.target_model,
               arguments.dump.model,     arguments.inspected};
  for (const Names* given : {&arguments.run.inputs.inputs, &arguments.compare.inputs, &arguments.dump.inputs.inputs}) {
    for (const std::string& input : *given) inputs.insert(inputs.end(), {input, input.substr(input.find('=') + 1)});
  }
  // Weights lie beside a model, and tensors inside a dump, under names that are not on the command line.
  const std::string extension = lower_case(fs::path(path).extension().string());
  const bool holds_data = extension == ".npy" || extension == ".npz" || extension == ".bin" ||
                          extension.ends_with("data") || fs::path(path).filename() == "whydiff-dump.json";
  std::error_code absent;
  const auto is_input = [&](const std::string& input) { return fs::equivalent(input, path, absent); };
  if (fs::is_directory(path) || (fs::exists(path) && (holds_data || std::ranges::any_of(inputs, is_input)))) {
    throw Error("--json {} would replace a folder, or a file of tensors or of a model. Choose another path.", path);
  }
  const StagedOutput writable(path);
  arguments.json = path;
}

template <typename Result>
void print(const Result& result, const Arguments& arguments, bool has_text) {
  if (arguments.json == "-") {
    std::cout << render_json(result);
  } else {
    if (has_text) std::cout << render_text(result, {wants_colour(), arguments.verbose});
    std::cout.flush();
    if (!arguments.json.empty()) write_file(arguments.json, render_json(result));
  }
  if (!std::cout.flush()) throw Error("cannot write to standard output. Check the disk or pipe behind it.");
}

int finish(const Report& report, const Arguments& arguments) {
  if (!report.error.empty()) std::cerr << "whydiff: " << printable(report.error) << '\n';
  print(report, arguments, !report.findings.empty());
  return static_cast<int>(report.verdict());
}

template <typename Work>
auto with_progress(const Work& work) {
  const ProgressLine progress;
  return work();
}

int execute(const Arguments& arguments) {
  set_thread_count(arguments.threads);
  const Options& options = arguments.options;
  if (arguments.command == "run") return finish(with_progress([&] { return run(arguments.run, options); }), arguments);
  if (arguments.command == "compare")
    return finish(with_progress([&] { return compare(arguments.compare, options); }), arguments);
  try {
    print(with_progress([&] {
            return arguments.command == "dump" ? dump(arguments.dump, options) : inspect(arguments.inspected);
          }),
          arguments, true);
    return 0;
  } catch (const WorkerFailure& failure) {
    Report report{"dump", arguments.dump.model, {}, {arguments.dump.on}};
    report.findings.push_back(failure_finding(failure, arguments.dump.on, WrongSide::target));
    return finish(report, arguments);
  }
}

int report_error(const std::string& message, const Arguments& arguments) {
  Report report{arguments.command};
  report.error = message;
  try {
    return finish(report, arguments);
  } catch (const std::exception&) {
    // The message is already on standard error.
    return static_cast<int>(Verdict::inconclusive);
  }
}

}  // namespace
}  // namespace whydiff

int main(int argc, char** argv) {
  using namespace whydiff;
  Arguments arguments;
  try {
    clean_up_on_interrupt();
    keep_freed_memory();
    Arguments parsed;
    try {
      parse_arguments(argc, argv, parsed);
    } catch (const Error&) {
      // A path has not been checked yet, so only standard output is safe to report to.
      if (parsed.json == "-") arguments.json = "-";
      throw;
    }
    arguments = parsed;
    if (arguments.command.empty()) return 0;
    check_report_path(arguments);
    return execute(arguments);
  } catch (const std::bad_alloc&) {
    return report_error("out of memory. Use smaller inputs, or a lower --memory.", arguments);
  } catch (const std::exception& error) {
    return report_error(error.what(), arguments);
  }
}
