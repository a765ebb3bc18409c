// The library that the package calls through ctypes, in `_library.py`. It uses nothing of Python's, so one build serves
// every release of it.

#include <atomic>

#include "arguments.h"
#include "commands.h"
#include "core/cancel.h"
#include "core/error.h"
#include "core/parallel.h"
#include "formats/dump_folder.h"
#include "outputs.h"
#include "platform/export.h"
#include "pytorch_session.h"
#include "render/html.h"
#include "render/json.h"
#include "render/text.h"
#include "runtime/locate.h"
#include "runtime/remote/link.h"

namespace whydiff::python {
namespace {

enum class Status : std::uint8_t { done, error, out_of_memory };

/// The part of an Outcome that Python reads.
struct Header {
  std::int64_t status = 0;
  const char* data = nullptr;
  std::int64_t size = 0;
};

struct Outcome : Header {
  std::string text;
  std::optional<Report> report;
  std::optional<Listing> listing;
  std::optional<DumpWriter> writer;
  std::optional<PyTorchSession> session;
};

/// A runner's traceback has several lines.
std::string shown(const std::exception& error) {
  Names lines = split(error.what(), '\n');
  for (std::string& line : lines) line = printable(line);
  return joined(lines, "\n");
}

void find_runtimes_as_python_would(const Arguments& arguments) {
  set_host_python(arguments.text("python").value_or(""), arguments.texts("module_folders"));
}

void command(const std::string& verb, const Arguments& arguments, const std::function<bool()>& is_cancelled,
             Outcome& outcome) {
  const Options options = arguments.options();
  find_runtimes_as_python_would(arguments);
  if (verb == "compare_shard") {
    outcome.text = run_shard(arguments, options);
    return;
  }
  Outputs outputs(verb, arguments);
  const KeptLinks links;
  CommandResult result = outputs.guarded([&] { return execute(verb, arguments, options); }, is_cancelled);
  if (auto* report = std::get_if<Report>(&result)) {
    outputs.deliver(*report);
    // The function returns a listing, and has none.
    if (verb == "dump") throw Error("no dump was written.\n{}", render_text(*report, {}));
    outcome.report = std::move(*report);
  } else if (auto* listing = std::get_if<Listing>(&result)) {
    outputs.deliver(*listing);
    outcome.listing = std::move(*listing);
  } else {
    outcome.text = std::to_string(std::get<ShardCount>(result));
  }
}

void ask(const std::string& verb, const Arguments& arguments, PyTorchSession& session, Outcome& outcome) {
  if (verb == "finish") return complete(outcome.report.emplace(session.finish()));
  if (arguments.text("python")) find_runtimes_as_python_would(arguments);
  const KeptLinks links;
  outcome.text = session.answer(verb, arguments);
}

std::string rendering(const std::string& verb, const Report& report) {
  if (verb == "verdict") return std::string(name_of(report.verdict()));
  if (verb == "json") return render_json(report);
  return verb == "html" ? render_html(report) : render_text(report, {.verbose = verb == "verbose"});
}

std::string rendering(const std::string& verb, const Listing& listing) {
  return verb == "json" ? render_json(listing) : render_text(listing, {.verbose = verb == "verbose"});
}

void write(const std::string& verb, const Arguments& arguments, DumpWriter& writer) {
  if (verb == "commit") return writer.commit(arguments.text("producer").value(), std::nullopt);
  const formats::Array array = arguments.only_array();
  const Role role = verb == "input" ? Role::input : verb == "output" ? Role::output : Role::intermediate;
  writer.add(*array.name, writer.size(), role, formats::open_array(array, '"' + *array.name + '"')->load());
}

void answer(const std::string& verb, Outcome* subject, const Arguments& arguments,
            const std::function<bool()>& is_cancelled, Outcome& outcome) {
  if (subject != nullptr && subject->report) {
    outcome.text = rendering(verb, *subject->report);
  } else if (subject != nullptr && subject->listing) {
    outcome.text = rendering(verb, *subject->listing);
  } else if (subject != nullptr && subject->session) {
    ask(verb, arguments, *subject->session, outcome);
  } else if (subject != nullptr) {
    write(verb, arguments, subject->writer.value());
  } else if (verb == "version") {
    outcome.text = WHYDIFF_VERSION;
  } else if (verb == "open_trace") {
    outcome.session.emplace(arguments);
  } else if (verb == "open_dump") {
    outcome.writer.emplace(arguments.text("folder").value(), DumpWriter::Appears::tensor_by_tensor);
  } else {
    command(verb, arguments, is_cancelled, outcome);
  }
}

}  // namespace
}  // namespace whydiff::python

extern "C" {

/// `subject` is null, or an earlier outcome that holds a report, a listing, a dump or a trace. Another thread may set
/// `is_cancelled`.
WHYDIFF_EXPORT void* whydiff_call(const char* verb, void* subject, const whydiff::python::Setting* settings,
                                  std::size_t setting_count, const whydiff::python::ArrayView* arrays,
                                  std::size_t array_count, bool* is_cancelled) {
  using namespace whydiff::python;
  auto* outcome = new Outcome;
  try {
    const auto is_wanted = [&] { return std::atomic_ref(*is_cancelled).load(); };
    const whydiff::CancelWhen cancel(is_wanted);
    const Arguments arguments({settings, setting_count}, {arrays, array_count});
    // The count is this thread's own, and every call sets it anew.
    whydiff::set_thread_count(static_cast<int>(arguments.count("threads")));
    answer(verb, static_cast<Outcome*>(static_cast<Header*>(subject)), arguments, is_wanted, *outcome);
  } catch (const std::bad_alloc&) {
    outcome->status = static_cast<int>(Status::out_of_memory);
  } catch (const std::exception& error) {
    outcome->status = static_cast<int>(Status::error);
    outcome->text = shown(error);
  }
  outcome->data = outcome->text.data();
  outcome->size = std::ssize(outcome->text);
  return static_cast<Header*>(outcome);
}

WHYDIFF_EXPORT void whydiff_free(void* outcome) {
  using namespace whydiff::python;
  delete static_cast<Outcome*>(static_cast<Header*>(outcome));
}
}
