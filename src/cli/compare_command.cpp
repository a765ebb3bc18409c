#include "commands/compare/compare.h"
#include "commands/kernel/trajectories.h"
#include "core/error.h"
#include "formats/untyped.h"
#include "input_flags.h"
#include "shared_flags.h"

namespace whydiff {
namespace {

constexpr const char* kCompareExamples =
    R"(A --map file has one such rule for each tensor whose name differs between the sides:
  [[target]]
  name = "layer3_q"
  partner = "/features/3/Conv"

Examples:
  whydiff compare cpu.npy npu.npy
  whydiff compare cpu/ npu/ --json report.json
  whydiff compare both_devices/
  whydiff compare cpu/ npu_int8/ --map scales.toml
  whydiff compare cpu/ npu/ --model model.onnx --precision f16
  whydiff compare cpu.npy gpu.npy --time-axis 0)";

class CompareCommand final : public Command {
 public:
  CompareCommand() : Command("compare", "Find where two sets of saved tensors differ, and why") {}

  void declare(const Syntax& syntax, Settings& settings) override {
    syntax
        .add("REFERENCE", "",
             "The tensors that you trust: a file or a folder. PATH#WORD keeps those with WORD in their names",
             &request_.reference)
        .required();
    syntax.add("TARGET", "", "The same from the device in question, unless REFERENCE holds both", &request_.target);
    const Flag model =
        syntax.add("--model", "FILE", "The ONNX file or OpenVINO IR (.xml), to recompute and check each operator",
                   &request_.model);
    syntax
        .add("--target-model", "FILE", "The quantized or converted copy of it that the target ran",
             &request_.target_model)
        .needs(model);
    syntax.add("--input", "X", "The model's inputs, if the dumps lack them", &request_.inputs.inputs).needs(model);
    syntax.add("--map", "FILE", "A TOML file that pairs tensors, or gives their types, layouts and scales",
               &request_.map);
    syntax
        .add("--dtype", "TYPE", "The type of raw files with no header, such as f32, f16, bf16, i8 or u8",
             [&](const std::string& name) { request_.dtype = formats::dtype_spelled(name); })
        .one_of(kStoredTypes);
    syntax.add("--input-nodes", "'A;B'", "Without a model: the tensors that are inputs", &settings.options.input_nodes)
        .split_at(';');
    syntax
        .add("--time-axis", "N", "Treat the two as a simulation's trajectories, with time along this axis",
             [&](const std::string& axis) { time_axis_ = std::stoi(axis); })
        .between(-32, 31)
        .excludes(model);
    add_diagnosis_flags(syntax, settings);
    add_input_file_flags(syntax, request_.inputs);
    syntax.footer(kCompareExamples);
  }

  Names inputs() const override {
    Names paths{request_.model, request_.target_model, request_.map};
    paths = followed_by(paths, paths_in_dumps({request_.reference, request_.target}));
    return followed_by(paths, paths_in_inputs(request_.inputs.inputs));
  }

  CommandResult execute(const Settings& settings) override {
    if (time_axis_ && (request_.target.empty() || !request_.map.empty() || request_.dtype)) {
      throw Error("--time-axis needs two dumps that say their types and shapes. Give both, without --map or --dtype.");
    }
    request_.names_all = settings.verbose;
    if (time_axis_) return compare_trajectories({request_.reference, request_.target}, *time_axis_, settings.options);
    return compare(request_, settings.options);
  }

 private:
  CompareRequest request_;
  std::optional<int> time_axis_;
};

}  // namespace

std::unique_ptr<Command> compare_command() { return std::make_unique<CompareCommand>(); }

}  // namespace whydiff
