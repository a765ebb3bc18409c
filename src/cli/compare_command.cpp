#include "diagnose/commands.h"
#include "kernel/trajectories.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

constexpr const char* kExamples = R"(Examples:
  whydiff compare cpu.npy npu.npy
  whydiff compare cpu/ npu/ --json report.json
  whydiff compare cpu/ npu/ --model model.onnx --precision f16
  whydiff compare cpu.npy gpu.npy --time-axis 0)";

class CompareCommand final : public Command {
 public:
  CompareCommand() : Command("compare", "Diagnose two saved dumps") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    syntax.add("REFERENCE", "", "An npy or npz file, or a folder of npy files", &request_.reference).required();
    syntax.add("TARGET", "", "The same from the device in question", &request_.target).required();
    const Flag model = syntax.add("--model", "FILE", "The ONNX file, to replay each operator", &request_.model);
    syntax.add("--target-model", "FILE", "The quantized or converted twin that the target ran", &request_.target_model)
        .needs(model);
    syntax.add("--input", "X", "The model's inputs, if the dumps lack them", &request_.inputs).needs(model);
    syntax.add("--input-nodes", "'A;B'", "Without a model: the tensors that are inputs", &settings.options.input_nodes)
        .split_at(';');
    syntax
        .add("--time-axis", "N", "Treat the two as a simulation's trajectories, with time along this axis",
             [&](const std::string& axis) { time_axis_ = std::stoi(axis); })
        .between(-32, 31)
        .excludes(model);
    add_diagnosis_flags(syntax, settings);
    syntax.footer(kExamples);
  }

  Names inputs() const override {
    return followed_by({request_.reference, request_.target, request_.model, request_.target_model}, request_.inputs);
  }

  Outcome execute(const Settings& settings) override {
    if (time_axis_) return compare_trajectories(request_, *time_axis_, settings.options);
    return compare(request_, settings.options);
  }

 private:
  CompareRequest request_;
  std::optional<int> time_axis_;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace whydiff
