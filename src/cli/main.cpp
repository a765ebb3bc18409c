#include <array>
#include <cstdio>
#include <optional>

#include "arguments.h"
#include "core/parallel.h"
#include "delivery/destinations.h"
#include "findings/facts/reproducer.h"
#include "platform/heap.h"
#include "platform/output.h"
#include "platform/storage.h"
#include "platform/system.h"
#include "printing.h"
#include "runtime/remote/link.h"
#include "terminal.h"

namespace whydiff {
namespace {

class Program {
 public:
  int run(const Names& words) {
    if (wants_json_output(words)) settings_.json = "-";
    const auto [command, given] = parse_arguments(words);
    if (!command) return 0;
    name_ = command->name;
    std::vector<Output> outputs = command->outputs();
    outputs.push_back({"--repro", given->options.reproducer, "", true});
    std::vector<ReportFile> files = command->reports();
    files.insert(files.end(), {csv_file("--csv", given->csv), html_file("--html", given->html)});
    destinations_.emplace(outputs, json_file("--json", given->json == "-" ? "" : given->json), files,
                          command->inputs());
    settings_ = *given;
    destinations_->require_writable_files();
    check_reproducer_folder(settings_.options);

    CommandResult outcome = execute(*command);
    if (Listing* listing = std::get_if<Listing>(&outcome)) {
      add_storage_notes(listing->notes);
      return deliver(*listing, settings_);
    }
    auto& report = std::get<Report>(outcome);
    complete(report);
    if (report.model.empty() && !settings_.options.reproducer.empty()) {
      report.notes.emplace_back(ReproducerFact{reproducer_facts::NotWritten{reproducer_facts::Hindrance::no_model}});
    }
    return finish(std::move(report), destinations_->files());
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
    CommandResult outcome;
    destinations_->guard([&] { outcome = command.execute(settings_); }, [] { return false; });
    return outcome;
  }

  int finish(Report report, const std::vector<ReportFile>& files) {
    if (destinations_ && settings_.json != "-") settings_.json = destinations_->json_path(!report.error.empty());
    return deliver(std::move(report), settings_, files);
  }

  std::string name_;
  /// Until the paths have been checked, only standard output is safe to report an error to.
  Settings settings_;
  std::optional<Destinations> destinations_;
};

}  // namespace
}  // namespace whydiff

int main(int argc, char** argv) {
  using namespace whydiff;
  Program program;
  try {
    const Names words = start_program(argc, argv);
    // A report then goes into a pipe at once, before a reader such as `head` can leave.
    static std::array<char, std::size_t{1} << 16> buffer;
    std::setvbuf(stdout, buffer.data(), _IOFBF, buffer.size());
    clean_up_on_interrupt();
    keep_freed_memory();
    return program.run(words);
  } catch (const std::bad_alloc&) {
    return program.fail("out of memory. Use smaller inputs, or a lower --memory.");
  } catch (const std::exception& error) {
    return program.fail(error.what());
  }
}
