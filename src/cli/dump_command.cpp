#include "commands/dump/dump.h"
#include "input_flags.h"
#include "judge/live_side.h"
#include "runtime/secrets.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

class DumpCommand final : public Command {
 public:
  DumpCommand() : Command("dump", "Run a model and save every tensor, for compare") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    syntax.add("MODEL", "", "An ONNX file, or OpenVINO IR (.xml)", &request_.model).required();
    syntax.add("--on", "SPEC", "The runtime and device to run it on (ort)", &request_.on);
    syntax.add("-o,--output", "DIR", "A new or empty folder", &request_.folder).required();
    add_input_flags(syntax, request_.inputs, Samples::one);
    add_json_flag(syntax, settings);
    syntax.add("-v,--verbose", "", "List the tensors that were saved", &settings.verbose);
    add_resource_flags(syntax, settings);
    syntax.footer(kSpecHelp + "\nExamples:\n  whydiff dump model.onnx --on ort,opt=none --input inputs.npz -o cpu/");
  }

  Names inputs() const override {
    return followed_by(followed_by({request_.model}, paths_in_inputs(request_.inputs.inputs)),
                       paths_in_specs({request_.on}));
  }

  std::vector<Output> outputs() const override { return {{"-o", request_.folder, "", true}}; }

  CommandResult execute(const Settings& settings) override {
    try {
      return dump(request_, settings.options);
    } catch (const WorkerFailure& failure) {
      Report report{"dump", request_.model, {}, {shown_spec(request_.on)}};
      report.findings.push_back(failure_finding(failure, report.target.label, WrongSide::target));
      return report;
    }
  }

 private:
  DumpRequest request_;
};

}  // namespace

std::unique_ptr<Command> dump_command() { return std::make_unique<DumpCommand>(); }

}  // namespace whydiff
