#include "outputs.h"

#include <filesystem>

#include "core/error.h"
#include "delivery/named_paths.h"
#include "platform/storage.h"
#include "render/json.h"

namespace whydiff::python {
namespace {

namespace fs = std::filesystem;

bool is_about_shards(const std::string& verb) { return verb.ends_with("_shards"); }

Names named_paths(const std::string& command, const Arguments& arguments) {
  Names paths = paths_in_inputs(arguments.texts("inputs"));
  for (const char* key :
       {"model", "models", "target_model", "map_file", "like", "path", "result", "case", "from_", "backing_files"}) {
    paths = followed_by(paths, arguments.texts(key));
  }
  if (arguments.text("from_") == "-") paths.emplace_back("/dev/stdin");
  if (command == "kernel") return paths;
  Names sides;
  for (const char* key : {"reference", "target", "on"}) sides = followed_by(sides, arguments.texts(key));
  return followed_by(paths, command == "compare" ? paths_in_dumps(sides) : paths_in_specs(sides));
}

std::vector<Output> own_outputs(const std::string& verb, const Arguments& arguments) {
  std::vector<Output> outputs;
  if (verb == "dump") outputs = {{"output=", arguments.path("output"), "", true}};
  if (verb == "fix") outputs = model_files("output=", arguments.path("output"));
  outputs.push_back({"repro=", arguments.path("repro"), "", true});
  return outputs;
}

std::vector<ReportFile> report_files(const std::string& verb, const Arguments& arguments) {
  std::vector files{csv_file("csv=", arguments.path("csv")), html_file("html=", arguments.path("html"))};
  if (verb == "advise") files.push_back(advisor_summary_in("output=", arguments.path("output")));
  if (verb == "soak") files.push_back(throughput_report_in("output=", arguments.path("output")));
  return files;
}

/// An executor's tasks read them at a time, or on a machine, that the guard does not see.
void count_inputs_as_read(const Arguments& arguments) {
  for (const std::string& folder : paths_in_inputs(arguments.texts("inputs"))) {
    std::error_code error;
    fs::recursive_directory_iterator member(folder, fs::directory_options::follow_directory_symlink, error);
    for (; !error && member != fs::recursive_directory_iterator(); member.increment(error)) {
      count_as_read(member->path().string());
    }
  }
}

template <typename Result>
void write_json(const std::string& path, const Result& result, Courier& courier) {
  if (!path.empty()) courier.write(path, [&] { return render_json(result); });
}

}  // namespace

Outputs::Outputs(const std::string& verb, const Arguments& arguments)
    : command_(is_about_shards(verb) ? "compare" : verb),
      destinations_(own_outputs(verb, arguments), json_file("json=", arguments.path("json")),
                    report_files(verb, arguments), named_paths(command_, arguments)) {
  if (is_about_shards(verb)) count_inputs_as_read(arguments);
  destinations_.require_writable_files();
  check_reproducer_folder({.reproducer = arguments.path("repro")});
}

CommandResult Outputs::guarded(const std::function<CommandResult()>& work, const std::function<bool()>& is_cancelled) {
  CommandResult result;
  try {
    destinations_.guard([&] { result = work(); }, is_cancelled);
  } catch (const std::exception& error) {
    Courier courier;
    if (!is_cancelled())
      write_json(destinations_.json_path(true), Report{.command = command_, .error = error.what()}, courier);
    throw;
  }
  return result;
}

void Outputs::deliver(Report& report) {
  complete(report);
  const bool is_pass = report.verdict() == Verdict::pass;
  const std::string json = destinations_.json_path(!report.error.empty());
  Courier courier;
  courier.write(destinations_.files(), report);
  courier.record_in(report);
  write_json(json, report, courier);
  courier.record_in(report);
  if (is_pass && !report.error.empty()) throw Error("{}", report.error);
}

void Outputs::deliver(Listing& listing) {
  add_storage_notes(listing.notes);
  Courier courier;
  write_json(destinations_.json_path(false), listing, courier);
  if (!courier.failures.empty()) throw Error("{}", courier.failures.front());
}

}  // namespace whydiff::python
