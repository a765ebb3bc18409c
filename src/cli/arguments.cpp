#include "arguments.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "core/error.h"

namespace whydiff {
namespace {

constexpr const char* kSpecs = R"(A SPEC is runtime[:device][,key=value...]:
  exact                        the built-in float64 evaluator
  emulate:f16, emulate:bf16    a device that stores weights and activations in that type
  ort, ort:cuda                ONNX Runtime; keys: opt=none|basic|extended|all, threads, lib, config.KEY
  openvino, openvino:NPU       OpenVINO; keys: precision=f32|f16|bf16, threads, lib, config.KEY
)";

constexpr const char* kMainExamples = R"(Examples:
  whydiff run model.onnx --target emulate:f16      does the model survive f16?
  whydiff compare cpu/ npu/ --model model.onnx     which operator is wrong on the NPU?

Exit status: 0 pass, 1 fail, 2 inconclusive or an error.)";

constexpr const char* kRunExamples = R"(
Examples:
  whydiff run model.onnx --target emulate:f16
  whydiff run model.onnx --target openvino:GPU --input images=cat.npy
  whydiff run model.onnx --reference ort,lib=old/libonnxruntime.so --input samples/
  whydiff run model.onnx --target-model model.int8.onnx --shape input_ids=1x128)";

constexpr const char* kCompareExamples = R"(Examples:
  whydiff compare cpu.npy npu.npy
  whydiff compare cpu/ npu/ --json report.json
  whydiff compare cpu/ npu/ --model model.onnx --precision f16)";

constexpr const char* kDumpExamples = R"(
Examples:
  whydiff dump model.onnx --on ort,opt=none --input inputs.npz -o cpu/)";

/// CLI11's own range check lets NaN through.
CLI::Validator between(double low, double high) {
  return {[=](const std::string& text) {
            const double value = std::strtod(text.c_str(), nullptr);
            return value >= low && value <= high ? "" : fmt::format("{} is not between {:g} and {:g}", text, low, high);
          },
          ""};
}

void add_output_options(CLI::App& command, Arguments& arguments) {
  command.add_option("--json", arguments.json, "Also write JSON here; - puts it, alone, on standard output")
      ->type_name("FILE");
  command.add_flag("-v,--verbose", arguments.verbose, "Show every finding and every tensor");
}

void add_resource_options(CLI::App& command, Arguments& arguments) {
  const auto group = "Resources";
  command.add_option("--timeout", arguments.options.timeout, "Limit for each call to a runtime (300)")
      ->type_name("SECONDS")
      ->check(between(1e-3, 1e6))
      ->group(group);
  command
      .add_option_function<std::int64_t>(
          "--memory", [&](std::int64_t size) { arguments.options.memory = size << 20; },
          "Tensors to keep in memory; the rest go to TMPDIR (1024)")
      ->type_name("MIB")
      ->check(between(0, 1e9))
      ->group(group);
  command.add_option("--threads", arguments.threads, "Threads for whydiff's own work (all cores)")
      ->type_name("N")
      ->check(between(1, 1024))
      ->group(group);
}

void add_input_options(CLI::App& command, InputRequest& request) {
  command
      .add_option("--input", request.inputs, "NAME=FILE, a file or folder of inputs by name, or a folder of samples")
      ->type_name("X")
      ->allow_extra_args(false);
  command.add_option("--shape", request.shapes, "The shape of a made-up input")
      ->type_name("NAME=1x3x224x224")
      ->allow_extra_args(false);
  command.add_option("--seed", request.seed, "The seed of made-up inputs (0)")->type_name("N");
}

CLI::Option* add_names(CLI::App& command, const std::string& flag, Names& names, const std::string& help) {
  return command.add_option(flag, names, help)->type_name("'A;B'")->delimiter(';')->allow_extra_args(false);
}

void add_verdict_options(CLI::App& command, Arguments& arguments) {
  Options& options = arguments.options;
  command
      .add_option_function<std::string>(
          "--precision", [&](const std::string& name) { options.precision = dtype_named(name); },
          "The type that the target computes in (detected)")
      ->check(CLI::IsMember({"f64", "f32", "f16", "bf16"}))
      ->type_name("");
  const auto limit = [&](const std::string& flag, double& value, double low, double high, const std::string& help) {
    command.add_option(flag, value, help)->type_name("X")->check(between(low, high))->group("Accuracy requirement");
  };
  limit("--min-cosine", options.requirement.min_cosine, -1, 1, "Least cosine similarity (0.99)");
  limit("--max-relative-l2", options.requirement.max_relative_l2, 0, HUGE_VAL, "Largest relative L2 error (0.05)");
  limit("--max-mismatch", options.requirement.max_mismatch, 0, 1, "Share of an integer tensor that may differ (0)");
  limit("--atol", options.requirement.atol, 0, HUGE_VAL, "Excuse tensors whose errors are all below this");
  add_names(command, "--output-nodes", options.output_nodes, "The tensors that decide the verdict");
  add_output_options(command, arguments);
  add_resource_options(command, arguments);
}

void add_commands(CLI::App& app, Arguments& arguments) {
  CLI::App& run = *app.add_subcommand("run", "Run a model on two runtimes and diagnose the difference");
  run.add_option("MODEL", arguments.run.model, "An ONNX file, or OpenVINO IR (.xml)")->required()->type_name("");
  CLI::Option* reference =
      run.add_option("--reference", arguments.run.reference, "What to compare with (exact)")->type_name("SPEC");
  run.add_option("--target", arguments.run.target, "What to examine (ort)")->type_name("SPEC");
  run.add_option("--target-model", arguments.run.target_model, "A quantized or converted twin for the target to run")
      ->type_name("FILE");
  add_input_options(run, arguments.run.inputs);
  add_verdict_options(run, arguments);
  run.footer(std::string(kSpecs) + kRunExamples);
  run.callback([&arguments, reference, &run] {
    // Only OpenVINO runs its IR.
    if (!lower_case(arguments.run.model).ends_with(".xml")) return;
    if (reference->count() == 0) arguments.run.reference = "openvino:CPU,precision=f32";
    if (run.count("--target") == 0) arguments.run.target = "openvino";
  });

  CLI::App& compare = *app.add_subcommand("compare", "Diagnose two saved dumps");
  compare.add_option("REFERENCE", arguments.compare.reference, "An npy or npz file, or a folder of npy files")
      ->required()
      ->type_name("");
  compare.add_option("TARGET", arguments.compare.target, "The same from the device in question")
      ->required()
      ->type_name("");
  CLI::Option* model = compare.add_option("--model", arguments.compare.model, "The ONNX file, to replay each operator")
                           ->type_name("FILE");
  compare
      .add_option("--target-model", arguments.compare.target_model,
                  "The quantized or converted twin that the target ran")
      ->type_name("FILE")
      ->needs(model);
  compare.add_option("--input", arguments.compare.inputs, "The model's inputs, if the dumps lack them")
      ->type_name("X")
      ->allow_extra_args(false)
      ->needs(model);
  add_names(compare, "--input-nodes", arguments.options.input_nodes, "Without a model: the tensors that are inputs");
  add_verdict_options(compare, arguments);
  compare.footer(kCompareExamples);

  CLI::App& dump = *app.add_subcommand("dump", "Save every tensor of a run");
  dump.add_option("MODEL", arguments.dump.model, "An ONNX file, or OpenVINO IR (.xml)")->required()->type_name("");
  dump.add_option("--on", arguments.dump.on, "What to run it on (ort)")->type_name("SPEC");
  dump.add_option("-o,--output", arguments.dump.folder, "A new or empty folder")->required()->type_name("DIR");
  add_input_options(dump, arguments.dump.inputs);
  add_output_options(dump, arguments);
  add_resource_options(dump, arguments);
  dump.footer(std::string(kSpecs) + kDumpExamples);

  CLI::App& inspect = *app.add_subcommand("inspect", "List the tensors of a dump or a model");
  inspect.add_option("PATH", arguments.inspected, "A dump, or an .onnx or .xml file")->required()->type_name("");
  add_output_options(inspect, arguments);
  inspect.footer("Examples:\n  whydiff inspect npu/\n  whydiff inspect model.onnx");
}

}  // namespace

void parse_arguments(int argc, char** argv, Arguments& arguments) {
  for (int i = 1; i < argc; ++i) {
    const std::string_view word = argv[i];
    if (word == "--json=-" || (word == "--json" && i + 1 < argc && std::string_view(argv[i + 1]) == "-"))
      arguments.json = "-";
  }
  CLI::App app("Why does this device give a different answer from that one?", "whydiff");
  app.set_version_flag("--version", "whydiff " WHYDIFF_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(34);
  add_commands(app, arguments);
  app.footer(kMainExamples);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return;
  } catch (const CLI::ParseError& error) {
    const std::string command = app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name() + " ";
    throw Error("{} See `whydiff {}--help`.", as_sentence(error.what()), command);
  }
  if (app.get_subcommands().empty())
    throw Error("give a command: run, compare, dump or inspect. See `whydiff --help`.");
  arguments.command = app.get_subcommands()[0]->get_name();
}

}  // namespace whydiff
