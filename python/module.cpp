// whydiff._core, which the package keeps private. `_core.pyi` gives its types.

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "arguments.h"
#include "commands/compare/shards.h"
#include "core/deadline.h"
#include "formats/dump_folder.h"
#include "platform/storage.h"
#include "render/bug_report.h"
#include "render/html.h"
#include "render/json.h"
#include "render/text.h"
#include "reproducer/commit.h"
#include "unlocked.h"

namespace whydiff::python {
namespace nb = nanobind;
namespace {

/// Names and paths may be any bytes.
nb::str decoded(const std::string& text) {
  return nb::steal<nb::str>(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace"));
}

void raise_as_error(const std::exception_ptr& thrown, void* error_type) {
  const auto raise = [&](const std::exception& error) {
    // A runner's traceback has several.
    Names lines = split(error.what(), '\n');
    for (std::string& line : lines) line = printable(line);
    PyErr_SetObject(static_cast<PyObject*>(error_type), decoded(joined(lines, "\n")).ptr());
  };
  try {
    std::rethrow_exception(thrown);
  } catch (const nb::builtin_exception&) {
    throw;
  } catch (const std::runtime_error& error) {
    raise(error);
  } catch (const Overdue& overdue) {
    raise(overdue);
  }
}

Report finished(Report report) {
  add_storage_notes(report.notes);
  commit_reproducer(report, render_bug_report);
  return report;
}

void bind_report(nb::module_& module) {
  nb::class_<Report>(module, "Report")
      .def("verdict", [](const Report& report) { return std::string(name_of(report.verdict())); })
      .def("json", [](const Report& report) { return decoded(unlocked([&] { return render_json(report); })); })
      .def("html", [](const Report& report) { return decoded(unlocked([&] { return render_html(report); })); })
      .def("text", [](const Report& report, bool verbose) {
        return decoded(unlocked([&] { return render_text(report, {.verbose = verbose}); }));
      });
}

/// Calls `command(request, options)` with the lock released.
template <typename Command>
auto with_compare_request(nb::handle call, const Command& command) {
  Arguments arguments;
  const CompareRequest request = arguments.compare_request(call);
  const Options options = options_of(call);
  use_this_python();
  return unlocked([&] { return command(request, options); });
}

void bind_commands(nb::module_& module) {
  module.def("run", [](nb::handle call) {
    Arguments arguments;
    const RunRequest request = arguments.run_request(call);
    const Options options = options_of(call);
    check_reproducer_folder(options);
    use_this_python();
    return finished(unlocked([&] { return run(request, options); }));
  });
  module.def("compare", [](nb::handle call) {
    check_reproducer_folder(options_of(call));
    return finished(with_compare_request(call, compare));
  });
  module.def("count_shards", [](nb::handle call, std::size_t most) {
    check_reproducer_folder(options_of(call));
    return with_compare_request(call, [&](const auto& request, const auto&) { return count_shards(request, most); });
  });
  module.def("compare_shard",
             [](nb::handle call, std::size_t index, std::size_t count, const std::filesystem::path& folder) {
               const std::string bytes = with_compare_request(call, [&](const auto& request, const auto& options) {
                 return compare_shard(request, options, {index, count, folder});
               });
               return nb::bytes(bytes.data(), bytes.size());
             });
  module.def("merge_shards", [](nb::handle call, const std::vector<nb::bytes>& shards) {
    std::vector<std::string_view> views;
    views.reserve(shards.size());
    for (const nb::bytes& shard : shards) views.emplace_back(shard.c_str(), shard.size());
    return finished(with_compare_request(
        call, [&](const auto& request, const auto& options) { return merge_shards(request, options, views); }));
  });
}

void bind_dump_writer(nb::module_& module) {
  nb::enum_<Role>(module, "Role")
      .value("input", Role::input)
      .value("intermediate", Role::intermediate)
      .value("output", Role::output);
  // These keep the lock, which keeps the calls of several threads apart.
  nb::class_<DumpWriter>(module, "DumpWriter")
      .def("__init__",
           [](DumpWriter* self, const std::filesystem::path& folder) {
             new (self) DumpWriter(folder, DumpWriter::Appears::tensor_by_tensor);
           })
      .def("add",
           [](DumpWriter& writer, nb::handle given, Role role) {
             Arguments arguments;
             const auto name = nb::cast<std::string>(given.attr("name"));
             const std::string origin = '"' + name + '"';
             writer.add(name, writer.size(), role, formats::open_array(arguments.array(given, origin), origin)->load());
           })
      .def("commit", [](DumpWriter& writer, const std::string& producer) { writer.commit(producer, std::nullopt); });
}

}  // namespace

NB_MODULE(_core, module) {
  PyObject* error_type = PyErr_NewExceptionWithDoc(
      "whydiff.Error", "Bad input. The message names the file or argument, and the remedy.", PyExc_ValueError, nullptr);
  module.attr("Error") = nb::handle(error_type);
  nb::register_exception_translator(raise_as_error, error_type);
  module.attr("VERSION") = WHYDIFF_VERSION;
  bind_report(module);
  bind_commands(module);
  bind_dump_writer(module);
}

}  // namespace whydiff::python
