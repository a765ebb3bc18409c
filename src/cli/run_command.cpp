#include "commands/run/run.h"
#include "input_flags.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

constexpr const char* kRunExamples = R"(
Examples:
  whydiff run model.onnx --target emulate:f16
  whydiff run model.onnx --target openvino:GPU --input images=cat.npy --repro repro/
  whydiff run model.onnx --reference ort,lib=old/libonnxruntime.so --input samples/
  whydiff run model.onnx --target-model model.int8.onnx --shape input_ids=1x128)";

class RunCommand final : public Command {
 public:
  RunCommand() : Command("run", "Run a model on two runtimes and diagnose the difference") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    syntax.add("MODEL", "", "An ONNX file, or OpenVINO IR (.xml)", &request_.model).required();
    syntax.add("--reference", "SPEC", "The runtime that you trust (exact)",
               [&](const std::string& spec) { request_.reference = spec; });
    syntax.add("--target", "SPEC", "The runtime and device to check (ort; openvino for IR)",
               [&](const std::string& spec) { request_.target = spec; });
    syntax.add("--target-model", "FILE", "A quantized or converted copy of MODEL, for the target to run",
               &request_.target_model);
    add_input_flags(syntax, request_.inputs);
    add_diagnosis_flags(syntax, settings);
    syntax.footer(kSpecHelp + kRunExamples);
  }

  Names inputs() const override {
    return followed_by(followed_by({request_.model, request_.target_model}, paths_in_inputs(request_.inputs.inputs)),
                       paths_in_specs({request_.reference.value_or(""), request_.target.value_or("")}));
  }

  CommandResult execute(const Settings& settings) override { return run(request_, settings.options); }

 private:
  RunRequest request_;
};

}  // namespace

std::unique_ptr<Command> run_command() { return std::make_unique<RunCommand>(); }

}  // namespace whydiff
